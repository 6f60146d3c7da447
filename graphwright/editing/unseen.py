"""A model that rewrites text which it was not shown can only guess at it."""

from collections import Counter

from graphwright.editing.replies import UnusableReply

_FEW_LINES = 3


def check_keeps_unseen(path: str, old: str, new: str, seen: str) -> None:
    """Refuse a rewrite that drops or alters lines of `old` that are not in `seen`.

    A file of which nothing was shown may differ in a few lines, since a scripted model gives its files whole.
    """
    before = _lines(old)
    lost = (before - _lines(seen) - _lines(new)).total()
    if seen and lost:
        raise UnusableReply(f"you saw only parts of {path}, so change it by edits")
    if lost > max(_FEW_LINES, before.total() // 5):
        raise UnusableReply(f"you did not see {path}, so it cannot be given whole")


def _lines(text: str) -> Counter[str]:
    return Counter(line.strip() for line in text.splitlines() if line.strip())
