"""Somebody may have run `copier update` in a project since we wrote it. The next merge must then start from there."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import yaml

from graphwright.concurrency import in_thread
from graphwright.errors import GraphwrightError, UsageError
from graphwright.files import Folder
from graphwright.templates.rendered import Rendered
from graphwright.templates.steadying import steadied
from graphwright.templates.template import Order, Template


async def as_last_updated(template: Template, ours: Rendered, project: Folder, order: Order) -> Rendered:
    """The render at the version that the project's answers file names. `ours` is the one that we last wrote."""
    then = _answers(ours.files.get(ours.answers_file, b""))
    now = await in_thread(_answers_in, project, ours.answers_file) if "_commit" in then else {}
    if now.get("_commit") in (None, then.get("_commit")):
        return ours
    with suppress(UsageError):  # the template has no such version: then what differs is an edit like any other
        with await in_thread(template.at, str(now["_commit"])) as version:
            # An answer that was changed in the project is an edit too, so it is not part of the base.
            known = {**now, **order.data, **then}
            data = {question: known[question] for question in await version.questions() if question in known}
            first, again = await version.arender_each([Order(data, order.name)] * 2)
        if isinstance(first, Rendered) and isinstance(again, Rendered):
            return steadied(first, again, ours)
    return ours


def _answers_in(project: Folder, path: str) -> Mapping[str, Any]:
    with suppress(OSError, GraphwrightError):
        return _answers(project.read(path))
    return {}


def _answers(content: bytes) -> Mapping[str, Any]:
    with suppress(yaml.YAMLError):
        if isinstance(answers := yaml.safe_load(content), dict):
            return answers
    return {}
