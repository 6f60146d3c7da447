import ast
import importlib.metadata
import sys
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.project.support import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
EXTRAS = [line for lines in PYPROJECT["project"]["optional-dependencies"].values() for line in lines]
PRODUCT = PYPROJECT["project"]["dependencies"] + EXTRAS
OURS = {"graphwright", "tests", "benchmarks", "examples"}


@pytest.fixture(scope="module")
def imported_by():
    providers = importlib.metadata.packages_distributions()

    def distributions(*folders):
        sources = [path.read_bytes() for folder in folders for path in (ROOT / folder).rglob("*.py")]
        nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
        names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
        names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
        modules = {name.partition(".")[0] for name in names} - sys.stdlib_module_names - OURS
        # Several distributions share the `langgraph` namespace: the one with the shortest name is meant.
        return {canonicalize_name(min(providers.get(module, [module]), key=len)) for module in modules}

    return distributions


def by_name(lines):
    requirements = [Requirement(line) for line in lines if not line.startswith("#")]
    return {canonicalize_name(requirement.name): requirement for requirement in requirements}


def pins(name):
    """Reading each line as a requirement also refuses an option, such as an index's address."""
    requirements = by_name((ROOT / name).read_text().splitlines())
    assert all(str(each.specifier).startswith("==") and not each.url for each in requirements.values())
    return {name: str(each.specifier).removeprefix("==") for name, each in requirements.items()}


def test_the_package_declares_exactly_what_it_imports(imported_by):
    by_path = {"nono-py"}  # in sandbox/confinement/confine.py
    grammars = {f"tree-sitter-{name}" for name in ("java", "javascript", "typescript")}  # in editing/outlines.py
    for_templates = {"copier-template-extensions"}  # they load it by name
    assert set(by_name(PRODUCT)) == imported_by("graphwright") | by_path | grammars | for_templates


def test_requirements_txt_covers_the_tests_examples_and_benchmarks(imported_by):
    assert imported_by("tests", "examples", "benchmarks") - set(pins("requirements.txt")) == set()


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("requirements.txt", PRODUCT + PYPROJECT["dependency-groups"]["test"]),
        ("requirements-dev.txt", PYPROJECT["dependency-groups"]["dev"]),
    ],
    ids=["product", "dev"],
)
def test_the_pins_meet_what_is_declared(name, declared):
    pinned = pins(name)
    unmet = [key for key, each in by_name(declared).items() if key not in pinned or pinned[key] not in each.specifier]
    assert unmet == [], "run .ci/pin"
