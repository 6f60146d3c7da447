"""From a name, a model object or nothing at all to a gateway."""

import sys
from collections.abc import Callable
from urllib.parse import urlsplit

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable

from graphwright.errors import UsageError
from graphwright.extras import require_extra
from graphwright.models.backend import Backend, ChatModelBackend
from graphwright.models.budget import MoneyCap
from graphwright.models.embedded.backend import EmbeddedBackend, is_embedded
from graphwright.models.gateway import Gateway
from graphwright.models.retries import Patience
from graphwright.settings import Settings, load_settings

_OPENAI_URL = "https://api.openai.com/v1"


def open_gateway(
    model: BaseChatModel | str | Gateway | None = None,
    *,
    settings: Settings | None = None,
    embedded_by_default: bool = False,
    max_in_flight: int = 16,
    max_tokens: int | None = None,
    money_cap: MoneyCap | None = None,
    stream: bool = True,
    notify: Callable[[str], None] | None = None,
    progress_bar: bool = False,
    patience: Patience | None = None,
) -> Gateway:
    """Choose the model and check its settings. Nothing is started or sent before the first use.

    `max_tokens` and `money_cap` cap all sessions together. `notify` is told which model runs. `progress_bar` lets the
    embedded model's download draw one on stderr. `stream=False` saves CPU by asking for whole replies, until one times
    out. A `Gateway` is returned as it is.
    """
    if isinstance(model, Gateway):
        return model
    if max_in_flight < 1:
        raise UsageError(f"at least one call must be allowed in flight, not {max_in_flight}")
    if model is None or isinstance(model, str):
        settings = settings or load_settings()
        name = model or settings.model
        if not name and embedded_by_default and not settings.api_key and not settings.base_url:
            require_extra("embedded", "no OPENAI_API_KEY or OPENAI_BASE_URL is set, and the embedded model")
            name = "embedded"
        backend = (
            EmbeddedBackend(name, notify, progress_bar, settings)
            if name and is_embedded(name)
            else _server_backend(name, settings, notify)
        )
    else:
        backend = _object_backend(model, settings or Settings())
    if patience is None and settings and settings.timeout:
        patience = Patience.within(settings.timeout)
    return Gateway(
        backend,
        max_in_flight=max_in_flight,
        max_tokens=max_tokens,
        money_cap=money_cap,
        stream=stream,
        patience=patience,
    )


def _server_backend(name: str | None, settings: Settings, notify: Callable[[str], None] | None) -> Backend:
    key, base_url = settings.api_key, settings.base_url or _OPENAI_URL
    if not key and not settings.base_url:
        raise UsageError(
            f"no way to reach {name or 'a model'}: set OPENAI_API_KEY (or OPENAI_BASE_URL) for a hosted model, "
            'or choose model="embedded" (--model embedded) to run one on this machine, after pip install ".[embedded]"'
        )
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise UsageError("OPENAI_API_KEY holds a line break or another character that no key has")
    if not _is_http_url(base_url):
        raise UsageError("OPENAI_BASE_URL must be an http or https address, such as http://localhost:11434/v1")
    from graphwright.models.compatible import CompatibleBackend  # a second to import, which other models need not pay

    return CompatibleBackend.connect(name, base_url.rstrip("/").removesuffix("/chat/completions"), settings, notify)


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0 and text.isprintable()
    except ValueError:
        return False


def _object_backend(model: object, settings: Settings) -> Backend:
    openai_models = sys.modules.get("langchain_openai.chat_models.base")  # loaded already, if this is one
    if openai_models and isinstance(model, openai_models.BaseChatOpenAI) and model.root_async_client:
        from graphwright.models.compatible import CompatibleBackend

        return CompatibleBackend.adopt(model, settings)
    if not isinstance(model, Runnable):
        raise UsageError(f'model must be a LangChain chat model, a name or "embedded", not {type(model).__name__}')
    return ChatModelBackend(model, settings.small_model)
