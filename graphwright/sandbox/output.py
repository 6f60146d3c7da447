"""Long output keeps its head, its tail and a count of the cut."""

_KEPT_BYTES = 32_000  # at each end


def clip(text: str, characters: int) -> str:
    """At most `characters` of `text`, the note on the cut included."""
    if len(text) <= characters:
        return text
    kept = characters - len(_note(len(text), "characters"))
    if kept <= 0:
        return text[: max(characters, 0)]
    head = kept // 2
    return text[:head] + _note(len(text) - kept, "characters") + text[head - kept :]


def _note(count: int, unit: str) -> str:
    return f"\n[... {count:,} {unit} cut ...]\n"


class Capture:
    """Takes a stream of any length in flat memory."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._cut = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        excess = max(len(self._kept) - 2 * _KEPT_BYTES, 0)
        del self._kept[_KEPT_BYTES : _KEPT_BYTES + excess]
        self._cut += excess

    def text(self) -> str:
        note = _note(self._cut, "bytes").encode() if self._cut else b""
        return (self._kept[:_KEPT_BYTES] + note + self._kept[_KEPT_BYTES:]).decode(errors="replace")
