"""A command's heavy imports, which are most of a short run's time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

from graphwright.cli.options import home
from graphwright.cli.terminal import say

if TYPE_CHECKING:
    from graphwright.models import Gateway


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and little garbage. Frozen, they are searched neither now nor at exit."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@importing()  # it imports the model's client
def chosen_model(context: typer.Context, model: str | None) -> "Gateway":
    from graphwright.models import open_gateway
    from graphwright.settings import load_settings

    settings = load_settings(home(context), model)
    return open_gateway(settings=settings, embedded_by_default=True, notify=say, progress_bar=True)
