"""Which of the packages that a project declares are needed to install, test and start it."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from graphwright.checks.tree import Files, ending, matching
from graphwright.toolchains.packages import well_known
from graphwright.toolchains.python.manifest import Group, Manifest, is_for_development, is_for_tests
from graphwright.toolchains.python.requirement_lines import Declared, ManifestError, declared
from graphwright.toolchains.recipe import README

# A development group holds these beside what the tests need. They are large, and old pins of them often fail.
_TOOLS = re.compile(
    r"(ruff|black|isort|mypy|pyright|basedpyright|ty|pylint|flake8|pyflakes|pycodestyle|pydocstyle|autopep8|yapf|bandit"
    r"|safety|pre-commit|prek|tox|nox|twine|build|hatch|poetry|pdm|bump2?-?(my-)?version|commitizen|towncrier|coveralls"
    r"|codecov|sphinx|sphinxcontrib|furo|myst|mkdocs|mkdocstrings|pdoc|ipython|ipdb|ipykernel|jupyter|jupyterlab|notebook"
    r"|types|pip|pip-tools|pip-audit|codespell|deptry|typed-ast|pyinstaller|djlint|python-semantic-release)(-.+)?|.+-stubs"
)
# `python -m venv` brings these before Python 3.12, so projects use them undeclared.
_SEEDED = (declared("pip", ""), declared("setuptools<81", ""))
_PIP_INSTALL = re.compile(r"\bpip3? install\s+([^\n`#&|;]+)")


def test_groups(manifest: Manifest) -> list[Group]:
    """The groups for tests; and those for development, unless the first bring pytest."""
    groups = [group for group in manifest.groups if is_for_tests(group.name)]
    names = {each.name for each in [*manifest.packages, *(each for group in groups for each in group.packages)]}
    if any(map(is_pytest_or_plugin, names)) and groups:
        return groups
    return groups + [group for group in manifest.groups if is_for_development(group.name)]


def is_pytest_or_plugin(name: str) -> bool:
    return name == "pytest" or name.startswith("pytest-")


def for_tests(manifest: Manifest, files: Files) -> list[Declared]:
    return [each for group in test_groups(manifest) for each in needed_of(group, manifest, files)]


def needed_of(group: Group, manifest: Manifest, files: Files) -> list[Declared]:
    """Not its known tools, nor a development group's rare packages that no code or setting mentions."""
    packages = without_itself(manifest, [*group.packages, *of_extras(manifest, group.extras)])

    def is_needed(name: str) -> bool:
        if name in well_known("python"):
            return not _TOOLS.fullmatch(name)
        if is_for_tests(group.name) or is_pytest_or_plugin(name) or not name:
            return True
        module = re.sub(r"^(python|django)-|-(python|py)$", "", name).replace("-", ".?")
        return any(re.search(rf"""(?:import |from |["'])\w*{module}""", files[path]) for path in ending(files, ".py"))

    return [each for each in packages if is_needed(each.name)]


def is_installed_whole(group: Group, manifest: Manifest, files: Files) -> bool:
    """Whether a README may install it by its name. It must not install a rare package that nobody looked at."""
    needed = needed_of(group, manifest, files)
    return all(each in needed or each.name in well_known("python") for each in without_itself(manifest, group.packages))


def of_extras(manifest: Manifest, extras: Iterable[str]) -> list[Declared]:
    wanted = {extra.replace("_", "-") for extra in extras}
    groups = [group for group in manifest.groups if group.is_extra and group.name.replace("_", "-") in wanted]
    return [each for group in groups for each in group.packages]


def without_itself(manifest: Manifest, packages: Sequence[Declared]) -> list[Declared]:
    """A project that requires itself, as in `-e .[test]`, requires those extras."""
    found: list[Declared] = []
    pending, taken = list(packages), set[str]()
    for each in pending:
        if each.place.rstrip("/") in (".", "file:.") or (each.name == manifest.name and each.name):
            pending += of_extras(manifest, each.extras - taken)
            taken |= each.extras
        else:
            found.append(each)
    return found


def named_in(text: str, path: str) -> Iterator[Declared]:
    """The packages that `pip install` commands in a text name."""
    for arguments in _PIP_INSTALL.findall(text):
        with suppress(ValueError):
            words = shlex.split(arguments)
            for before, word in zip(["", *words], words, strict=False):
                if not word.startswith("-") and before not in ("-r", "-c", "-e", "-i", "-f", "--group", "--index-url"):
                    with suppress(ManifestError):
                        if not (each := declared(word, path)).place:
                            yield each


def spare(manifest: Manifest, files: Files) -> list[Declared]:
    """All else that the project says it uses: other groups and extras, and what its README and its CI install."""
    pages = matching(files, re.compile(rf"{README}|README\.rst|\.github/workflows/.*|\.travis\.yml|Makefile"))
    mentioned = [each for path in pages for each in named_in(files[path], path) if each.name in well_known("python")]
    grouped = [each for group in manifest.groups for each in group.packages]
    return [each for each in [*grouped, *mentioned, *_SEEDED] if not each.place and each.name != manifest.name]
