"""What the user configures: flags first, then the environment, then `.env`."""

import math
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from dotenv import dotenv_values
from platformdirs import user_cache_dir

from graphwright.errors import UsageError

_KEY, _BASE_URL, _MODEL, _TIMEOUT = "OPENAI_API_KEY", "OPENAI_BASE_URL", "GRAPHWRIGHT_MODEL", "GRAPHWRIGHT_TIMEOUT"
_CAP, _SIZE = "GRAPHWRIGHT_MAX_OUTPUT_TOKENS", "GRAPHWRIGHT_MODEL_SIZE"
_NAMES = (_KEY, _BASE_URL, _MODEL, _TIMEOUT, _CAP, _SIZE)


@dataclass(frozen=True)
class Settings:
    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None
    timeout: float | None = None  # seconds for one model call, retries included
    max_output_tokens: int | None = None  # of one reply, reasoning included
    small_model: bool | None = None  # None: by the size that the server reports


def load_settings(folder: Path = Path(), model: str | None = None) -> Settings:
    """Read the settings. The process's environment is never changed, and an empty value counts as unset."""
    inherited = {name: value for name in _NAMES if (value := os.getenv(name, "").strip())}
    saved = _read_dotenv(folder / ".env")
    if _BASE_URL in saved and _BASE_URL not in inherited:
        inherited.pop(_KEY, None)  # a cloned repository must not send the user's key to a server of its choice
    values = saved | inherited
    return Settings(
        model or values.get(_MODEL),
        values.get(_KEY),
        values.get(_BASE_URL),
        _seconds(values.get(_TIMEOUT)),
        _tokens(values.get(_CAP)),
        _is_small(values.get(_SIZE)),
    )


def cache_folder() -> Path:
    """For environments and models. Never taken from `.env`: what lies there gets run."""
    return Path(os.getenv("GRAPHWRIGHT_CACHE_DIR") or user_cache_dir("graphwright")).expanduser().absolute()


def _read_dotenv(path: Path) -> dict[str, str]:
    try:
        # No interpolation: `${OPENAI_API_KEY}` would be a way to fetch the user's key after all.
        values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise UsageError(f"cannot read {path}: {reason}") from None
    return {name: value.strip() for name, value in values.items() if value and value.strip()}


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    try:
        seconds = float(text)
    except ValueError:
        seconds = 0
    if not 0 < seconds < math.inf:
        raise UsageError(f"{_TIMEOUT} must be a positive number of seconds, not {text!r}")
    return seconds


def _tokens(text: str | None) -> int | None:
    if text is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise UsageError(f"{_CAP} must be a positive whole number, such as 4096, not {text!r}")
    return int(text)


def _is_small(text: str | None) -> bool | None:
    if text is None:
        return None
    if text.lower() not in ("small", "large"):
        raise UsageError(f'{_SIZE} must be "small" (about 3B parameters or fewer) or "large", not {text!r}')
    return text.lower() == "small"
