"""Whether a model is small: about 3B parameters or fewer. One that nothing describes is taken as capable."""

import re

_SMALL_PARAMETERS = 3.5e9
_SIZE = re.compile(r"(?<![a-z\d.])(?:e?(\d+(?:\.\d+)?)b|(\d{2,3}(?:\.\d+)?)m)(?![a-z\d])")


def parameters_in(text: str) -> int | None:
    """The largest size in a text such as "3.2B", "270M" or "30B-A3B"."""
    sizes = [
        float(billions) * 1e9 if billions else float(millions) * 1e6
        for billions, millions in _SIZE.findall(text.lower())
    ]
    return round(max(sizes)) if sizes else None


def is_small(parameters: int | None) -> bool:
    """`parameters` is the server's count. A name tells nothing, as people name deployments freely."""
    return parameters is not None and parameters <= _SMALL_PARAMETERS
