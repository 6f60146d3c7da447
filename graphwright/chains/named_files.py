"""The file names that a requirement gives."""

import re

from graphwright.errors import UnsafePathError
from graphwright.files import check_path

_CODE = "py|js|mjs|ts|go|rs|java|c|cpp|h|rb|php|sh|kt|swift|cs|lua|pl"
_NAME = re.compile(rf"(?a)(?<![\w./\\:@-])(?:\./)?((?:[\w-]+/)*[\w-]+\.(?:{_CODE}))(?![\w/(-]|\.\w)")
_PRODUCTS = re.compile(
    r"(?i)(node|vue|react|next|nuxt|nest|express|angular|chart|three|d3|p5|alpine|ember)\.js|discord\.py"
)
_NOT_WANTED = re.compile(
    r"(?i)(?:\b(?:no|not|without|instead of|like|such as|e\.g\.,?)\s+(?:an? )?|不要|不需要|例如)[`\"']?$"
)


def named_files(requirement: str) -> list[str]:
    """The source files that the project must have. A name that is only an argument or a sample is not one."""
    names = []
    for match in _NAME.finditer(requirement):
        before = requirement[max(0, match.start() - 200) : match.start()].rpartition("\n")[2]
        is_argument = re.search(r"""\w\([^()]*["']$|\b(?:python3?|node) +[\w-][^`,;。]*\S +$""", before)
        if _PRODUCTS.fullmatch(match[1]) or _NOT_WANTED.search(before) or is_argument:
            continue
        try:
            names.append(check_path(match[1]))
        except UnsafePathError:
            continue
    # "todo/storage.py ... storage.py" is one file.
    nested = {name.rpartition("/")[2] for name in names if "/" in name}
    return [name for name in dict.fromkeys(names) if name not in nested]
