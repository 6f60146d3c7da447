"""Tests' ids, which have pytest's form in every language."""


def is_within(test: str, target: str) -> bool:
    """Whether a node id is the target, or lies in the folder, file, class or parametrised test that it names."""
    return test == target or test.startswith((f"{target}::", f"{target}[", f"{target}/"))
