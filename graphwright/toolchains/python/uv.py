"""Runs uv outside the sandbox, with the user's choice of index and none of their other settings."""

import configparser
import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uv import find_uv_bin

from graphwright.concurrency import in_thread
from graphwright.errors import MachineError
from graphwright.files.logins import without_logins
from graphwright.sandbox.output import clip
from graphwright.sandbox.process import Launch, Outcome, scratch_folder, supervise
from graphwright.settings import cache_folder

INSTALL_SECONDS = 900

# Any other setting could make uv run a package's code (`no-binary`, `compile-bytecode`), or link what it installs.
_KEPT_VARIABLES = re.compile(
    r"UV_(DEFAULT_INDEX|(EXTRA_)?INDEX.*|FIND_LINKS|NO_INDEX|OFFLINE|NATIVE_TLS|SYSTEM_CERTS|TLS_.*|INSECURE_HOST"
    r"|KEYRING_PROVIDER|HTTP_.*|CONCURRENT_DOWNLOADS|EXCLUDE_NEWER|CREDENTIALS_DIR|PYTHON_INSTALL_DIR)"
)
_KEPT_SETTINGS = re.compile(
    r"(extra-)?index.*|no-index|find-links|offline|native-tls|system-certs|allow-insecure-host|keyring-provider"
    r"|exclude-newer|(https?|no)-proxy"
)
_PIP_OPTIONS = {
    "index-url": "--default-index",
    "extra-index-url": "--index",
    "find-links": "--find-links",
    "trusted-host": "--allow-insecure-host",
}


def cache() -> Path:
    return cache_folder() / "environments-v2"


def user_settings() -> dict[str, object]:
    """The index and network settings of the user's `uv.toml`. A project's own `uv.toml` never counts."""
    home = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
    chosen = os.getenv("UV_CONFIG_FILE")
    settings: dict[str, object] = {}
    for path in [Path(chosen)] if chosen else [Path("/etc/uv/uv.toml"), home / "uv/uv.toml"]:
        try:
            found = tomllib.loads(path.read_text(encoding="utf-8"))
        except OSError:
            continue
        except ValueError as error:
            raise MachineError(f"{path} cannot be read: {error}") from None
        settings |= {
            key: value for key, value in (found | found.get("pip", {})).items() if _KEPT_SETTINGS.fullmatch(key)
        }
    return settings


def user_variables() -> dict[str, str]:
    return {name: os.environ[name] for name in filter(_KEPT_VARIABLES.fullmatch, os.environ)}


def index_options(declared: Sequence[str]) -> list[str]:
    """The options of the user's manifest, then pip's settings where neither that nor uv's name an index."""
    uv_chooses = {"UV_DEFAULT_INDEX", "UV_INDEX_URL"} & user_variables().keys()
    pip = {} if uv_chooses or {"index", "index-url"} & user_settings().keys() else _pip_configuration()
    pip |= {key: value for key in _PIP_OPTIONS if (value := os.getenv(f"PIP_{key.upper().replace('-', '_')}"))}
    if uv_chooses or any(option.startswith("--default-index") for option in declared):
        pip.pop("index-url", None)
    options = [
        f"{_PIP_OPTIONS[key]}={place}"
        for key, places in pip.items()
        for place in places.split()
        if key != "find-links" or "://" in place or Path(place).is_absolute() and Path(place).is_dir()  # noqa: RUF021
    ]
    if os.getenv("PIP_NO_INDEX", "").lower() in ("1", "true", "yes", "on"):
        options.append("--no-index")
    return list(dict.fromkeys([*declared, *options]))


def _pip_configuration() -> dict[str, str]:
    home = Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config")
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    paths = ["/etc/pip.conf", f"{Path.home()}/.pip/pip.conf", f"{home}/pip/pip.conf", os.getenv("PIP_CONFIG_FILE", "")]
    with suppress(configparser.Error, ValueError):
        parser.read(paths)
    sections = [parser[name] for name in ("global", "install") if parser.has_section(name)]
    return {key: section[key] for section in sections for key in _PIP_OPTIONS if key in section}


async def run_uv(
    *arguments: str, stdin: str = "", seconds: float = INSTALL_SECONDS, path: str | None = None
) -> Outcome:
    import tomli_w

    variables = {name: value for name, value in os.environ.items() if not name.startswith(("UV_", "PYTHON"))}
    async with scratch_folder() as scratch:
        settings = scratch / "uv.toml"
        await in_thread(lambda: settings.write_text(tomli_w.dumps(user_settings()), encoding="utf-8"))
        options = ["--color=never", "--no-progress", "--no-python-downloads", f"--config-file={settings}"]
        program, downloads = await in_thread(lambda: (find_uv_bin(), cache() / "downloads"))
        return await supervise(
            Launch([program, *options, f"--cache-dir={downloads}", *arguments]),
            cwd=Path("/"),
            scratch=scratch,
            variables=variables | user_variables() | ({"PATH": path} if path else {}),
            seconds=seconds,
            stdin=stdin,
        )


def complaint(outcome: Outcome) -> str:
    """uv's error on one line, with no password in it."""
    text = " ".join(outcome.stderr[max(outcome.stderr.find("error:"), 0) :].split()).removeprefix("error: ")
    return clip(without_logins(text), 800).replace("\n", " ")
