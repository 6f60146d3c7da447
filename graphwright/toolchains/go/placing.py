"""Where a Go test that the user gave can run: beside the package that it declares."""

import posixpath
from collections.abc import Sequence

from graphwright.checks.tree import Files
from graphwright.files.paths import is_within, join
from graphwright.toolchains.go import source

_ONLY_TESTS = ("test", "tests", "e2e", "integration", "acceptance")  # names of packages with no other code


def place_for_test(path: str, files: Files, modules: Sequence[str]) -> str:
    """Until its package is written, a test of inner parts shows where that should be."""
    folder, name = posixpath.split(path)
    declared, as_given = source.package_of(files[path]), path.removeprefix("tests/")
    code = [each for each in files if source.is_built(each) and not each.endswith("_test.go")]
    if package := [each for each in code if source.package_of(files[each]) == declared.removesuffix("_test")]:

        def fit(file: str) -> tuple[bool, bool, int]:
            home = source.folder_of(file)
            is_named = "/" in as_given and f"/{join(home, name)}".endswith(f"/{as_given}")
            return home == folder, is_named, source.names_shared(files[file], files[path])

        return join(source.folder_of(max(package, key=fit)), name)
    module = modules[0] if modules and not any(is_within(path, each) for each in modules) else ""
    place = join(module, path if declared.endswith("_test") or declared in _ONLY_TESTS else as_given)
    home = source.folder_of(place)
    is_taken = any(source.folder_of(each) == home for each in code)  # a folder holds one package
    return join(home, f"{declared}/{name}") if declared and is_taken else place
