"""The optional libraries, and the one line that says how to get them."""

from importlib.util import find_spec

from graphwright.errors import UsageError

_MODULES = {
    "dask": ("distributed",),
    "embedded": ("gguf", "huggingface_hub", "numpy", "xllamacpp"),
    "mcp": ("langchain_mcp_adapters", "mcp"),
    "templates": ("cookiecutter", "copier"),
    "web": ("ddgs", "trafilatura"),
}


def require_extra(extra: str, needed_by: str) -> None:
    """Raise unless the extra is installed. It imports nothing."""
    if not all(map(find_spec, _MODULES[extra])):
        raise UsageError(
            f'{needed_by} needs the `{extra}` extra: in graphwright\'s folder, run pip install ".[{extra}]"'
        )
