"""A Python project's recipe, from its manifest, the commands that it states and the ecosystem's conventions."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from graphwright.checks.tree import Files, Tree, ending
from graphwright.toolchains.base import Role
from graphwright.toolchains.packages import Trust, normal_name
from graphwright.toolchains.python import needs, roles, stated_commands
from graphwright.toolchains.python.derived_manifest import companions, imported_packages, provided_by
from graphwright.toolchains.python.entry import Entry, django_manager, find_entry
from graphwright.toolchains.python.manifest import Manifest, read_manifest, settings_of, table_at
from graphwright.toolchains.python.reach import in_reach, sources_in_reach
from graphwright.toolchains.python.requirement_lines import ManifestError
from graphwright.toolchains.python.test_commands import read_test_command, test_command
from graphwright.toolchains.recipe import Recipe
from graphwright.toolchains.settings import is_setting, settings_steps

EXAMPLES_PATH = "tests/test_stated_examples.py"
_TEST_SETTINGS = ("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini")
_SERVERS = re.compile(r"(?:\w+=\S+ )*(?:uvicorn .*\w:\w|flask (?:--app \S+ )?(?:--debug )?run\b|streamlit run )")


def recipe_for(files: Tree, declared: Recipe, requirement: str) -> Recipe:
    try:
        manifest = read_manifest(files)
    except ManifestError:  # the installation reports it
        manifest = Manifest()
    entry = find_entry(files)
    is_importable = manifest.build_file or django_manager(files)
    on_path = "" if is_importable else _import_path(files, in_reach(files))
    declared_names = {each.name for each in [*manifest.packages, *needs.for_tests(manifest, files)]}
    test, start = declared.test, declared.start
    if not test and (command := test_command(files, any(map(needs.is_pytest_or_plugin, declared_names)))):
        test = str(command) if "PYTHONPATH" in dict(command.variables) else f"{on_path}{command}"
    if not start and (start := _start(files, manifest, entry, requirement)):
        start = ("" if is_importable else _import_path(files, sources_in_reach(files))) + start
    steps = declared.prepare or tuple(_preparation(files, entry))
    prepare = list(steps) if any(map(is_setting, steps)) else [*settings_steps(files), *steps]
    if any(re.match(r"(?i)flask *(==|~=) *(0|1|2\.[01])\b", each.line) for each in manifest.packages):  # no --app yet
        start, *prepare = (re.sub(r"flask --app (\S+)", r"FLASK_APP=\1 flask", step) for step in (start, *prepare))
    suggested = () if declared.is_declared else tuple(stated_commands.for_setting_up(files))
    recipe = replace(declared, prepare=tuple(prepare), suggested=suggested, test=test, start=start)
    install = [*_installation(files, manifest, requirement), *declared.install]
    named = declared_names | {each.name for each in needs.named_in("\n".join(install), "")}
    if tools := [tool for tool in _tools(files, recipe, named) if normal_name(tool) not in provided_by(named)]:
        install.append(_pip_install(tools))
    return replace(recipe, install=tuple(dict.fromkeys(install)))


def _import_path(files: Files, code: Sequence[str]) -> str:
    """What lets these files import a project in `src` that is not installed."""
    imports_src = re.compile(r"(?m)^\s*(?:from|import) src\b")
    has_src = any(path.startswith("src/") for path in code)
    return "PYTHONPATH=src " if has_src and not any(imports_src.search(files[path]) for path in code) else ""


def _pip_install(lines: list[str]) -> str:
    return shlex.join(["pip", "install", *dict.fromkeys(lines)])


def _installation(files: Files, manifest: Manifest, requirement: str) -> Iterator[str]:
    if not manifest.paths and (found := imported_packages(files, roles.sources(files), Trust(requirement)).packages):
        yield _pip_install(found)
    if manifest.main_list and any(each.path == manifest.main_list for each in manifest.packages):
        yield f"pip install -r {manifest.main_list}"
    groups = [group for group in needs.test_groups(manifest) if needs.is_installed_whole(group, manifest, files)]
    if manifest.build_file:
        extras = sorted({group.name for group in groups if group.is_extra} | {e for g in groups for e in g.extras})
        yield "pip install -e " + shlex.quote(f".[{','.join(extras)}]" if extras else ".")
    yield from (group.command for group in groups if group.command)
    covered = {each.line for g in groups if g.command or (g.is_extra and manifest.build_file) for each in g.packages}
    listed = [] if manifest.build_file else [each for each in manifest.packages if not each.path.endswith(".txt")]
    if rest := [e.line for e in [*listed, *needs.for_tests(manifest, files)] if not e.place and e.line not in covered]:
        yield _pip_install(rest)


def _tools(files: Files, recipe: Recipe, declared: set[str]) -> list[str]:
    """What the recipe's own commands need. A project that declares pytest has declared its tests' needs."""
    tools = []
    is_own_command = not recipe.is_declared and "uvicorn " in stated_commands.readme_of(files)  # so its own to declare
    if re.search(r"\buvicorn ", recipe.start) and not is_own_command:
        tools.append("uvicorn")
    command = read_test_command(recipe.test)
    tests = [*roles.by_name(files, Role.TEST_SETTINGS), *roles.by_name(files, Role.TEST)]
    if command and not any(map(needs.is_pytest_or_plugin, declared)):
        tools += ["pytest"] if command.runner == "pytest" else []
        used = imported_packages(files, tests, Trust()).packages
        if used:  # one that the product imports too is the manifest's to declare
            of_product = imported_packages(files, roles.sources(files), Trust()).packages
            tools += [package for package in used if package not in of_product]
        tools += [tool for name in _TEST_SETTINGS for tool in companions(files.get(name, "")) if "pytest" in tool]
    elif command and command.runner == "pytest":
        tools += ["pytest", *companions(files.get(EXAMPLES_PATH, ""))]
    if command and command.runner == "pytest" and "DJANGO_SETTINGS_MODULE" in dict(command.variables):
        tools += ["pytest-django"] if django_manager(files) else []
    return list(dict.fromkeys(tools))


def _start(files: Files, manifest: Manifest, entry: Entry | None, requirement: str) -> str:
    settings = settings_of(files)
    scripts = [*table_at(settings, "project.scripts"), *table_at(settings, "tool.poetry.scripts")]
    stated = [*stated_commands.for_starting(files), *stated_commands.commands_in(requirement)]
    if entry and entry.is_server:
        own = f"python {entry.path}"
        if entry.kind == "django" or entry.kind == "streamlit":
            is_only_for_tests = manifest.build_file and not any(entry.command.split()[-1] in line for line in stated)
            return "" if is_only_for_tests and stated_commands.readme_of(files) else entry.command
        for line in stated:
            if line == own or (_SERVERS.match(line) and entry.module in line and not re.search(r"[$<{|]", line)):
                return re.sub(r" --(?:reload|debug)\b", "", line)
        is_library = manifest.build_file and not scripts and not re.search(r"(main|app|[aw]sgi)\.py$", entry.path)
        if not (is_library and stated and not any(map(_SERVERS.match, stated))):
            return entry.command
    if scripts and manifest.build_file:
        return shlex.join([scripts[0], "--help"])
    if entry is None or entry.is_server or manifest.has_scripts:
        return ""
    return (
        ""
        if manifest.build_file and entry.kind == "script" and "__main__" not in entry.path and stated
        else entry.command
    )


def _preparation(files: Files, entry: Entry | None) -> Iterator[str]:
    if entry and entry.kind == "django":
        apps = [path.removesuffix("/models.py") for path in ending(files, "/models.py")]
        is_unmigrated = any(f"{app}/migrations/__init__.py" not in files for app in apps)
        yield f"python {entry.path} migrate" + (" --run-syncdb" if is_unmigrated else "")
    elif "alembic.ini" in files:
        yield "alembic upgrade head"
    elif entry and entry.kind == "flask" and "migrations/alembic.ini" in files:
        yield entry.command.removesuffix("run") + "db upgrade"
