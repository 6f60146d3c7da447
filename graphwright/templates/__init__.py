"""Copier and Cookiecutter templates, rendered by those libraries in the sandbox."""

from graphwright.templates.rendered import Rendered
from graphwright.templates.template import Order, Template, open_template

__all__ = ["Order", "Rendered", "Template", "open_template"]
