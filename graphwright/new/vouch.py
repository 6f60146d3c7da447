"""Packages that nobody vouched for. The user is asked once the model has failed to do without them."""

from collections.abc import Sequence
from dataclasses import replace

from graphwright.checks.tree import Files
from graphwright.concurrency import in_thread
from graphwright.new.generation import as_artifacts, authored
from graphwright.new.services import Services
from graphwright.state import Check, RunState
from graphwright.toolchains.recipe import README, stored_recipes, with_recipes
from graphwright.toolchains.registry import TOOLCHAINS


async def vouch(services: Services, state: RunState) -> RunState:
    names = sorted(unvouched(state["checks"]))
    assert services.vouch
    is_trusted = await in_thread(services.vouch, names)
    if is_trusted:
        allowed = [*state["allowed"], *names]
        return RunState(allowed=allowed, candidate=as_artifacts(authored(state)), stop_reason="")
    return RunState(candidate=[])


def unvouched(checks: Sequence[Check]) -> list[str]:
    findings = (finding for check in checks for finding in check["findings"])
    return list(dict.fromkeys(finding["package"] for finding in findings if "package" in finding))


def without_unvouched(files: Files, checks: Sequence[Check]) -> dict[str, str]:
    """The files, with no manifest or README that would install such a package."""
    names, rest = unvouched(checks), dict(files)
    at_fault = {finding["path"] for check in checks for finding in check["findings"] if "package" in finding}
    manifests = {path: files[path] for path in at_fault if path in files}
    for toolchain in TOOLCHAINS:
        rest |= toolchain.authoring.without_packages(manifests, names)
    if README in rest:
        rest[README] = _readme_without(rest[README], names)
    return rest


def _readme_without(readme: str, names: list[str]) -> str:
    stored = list(stored_recipes(readme).values())
    recipes = stored
    for authoring in (toolchain.authoring for toolchain in TOOLCHAINS):
        recipes = [replace(each, install=tuple(authoring.install_without(each.install, names))) for each in recipes]
    return readme if recipes == stored else with_recipes(readme, recipes)
