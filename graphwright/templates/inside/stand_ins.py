"""Harmless stand-ins for the characters that could end a string or start a command."""

import json
import re

# Unicode keeps U+FDD0 to U+FDEF for a program's internal use.
STAND_INS = {real: chr(0xFDD0 + index) for index, real in enumerate(" \t\n\r$`\"'\\;&|<>()[]{}*?~#!")}
_REAL = {stand_in: real for real, stand_in in STAND_INS.items()}
_STAND_IN = re.compile(r"[\ufdd0-\ufde8]|\\u((?i:fdd[0-9a-f]|fde[0-8]))")


def has_stand_ins(text: str) -> bool:
    return bool(_STAND_IN.search(text))


def unmasked(text: str) -> str:
    """A stand-in that a script wrote as a JSON escape becomes what JSON writes for the real character."""
    return _STAND_IN.sub(lambda at: json.dumps(_REAL[chr(int(at[1], 16))])[1:-1] if at[1] else _REAL[at[0]], text)
