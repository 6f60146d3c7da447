"""Finished replies on disk, by request, so that work redone after a crash is not paid for twice."""

import hashlib
import json
import uuid
from contextlib import suppress
from pathlib import Path

from langchain_core.messages import AIMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from graphwright.errors import UsageError
from graphwright.models.calls import Reply, Request
from graphwright.state import Usage

VERSION = 1


def entry_path(folder: Path, model: str, request: Request) -> Path:
    # Message ids are left out: they are random, and a rerun makes new ones.
    messages = [
        (message.type, message.content, getattr(message, "tool_calls", None), getattr(message, "tool_call_id", None))
        for message in request.messages
    ]
    tools = [convert_to_openai_tool(tool) for tool in request.tools]
    options = [request.max_tokens, request.schema, request.prefill, [*request.stop], request.temperature]
    identity = json.dumps([model, messages, tools, options, request.sample], sort_keys=True, default=str)
    return folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.json"


def load(path: Path) -> tuple[Reply, Usage] | None:
    """A stored reply and what it cost. A missing or damaged entry is simply asked for again."""
    try:
        entry = json.loads(path.read_bytes())
        if entry["version"] <= VERSION:
            return Reply(entry["text"], entry["complete"], AIMessage(**entry["message"])), entry["usage"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    raise UsageError(f"{path} has journal version {entry['version']}; this graphwright reads up to {VERSION}")


def store(path: Path, reply: Reply, cost: Usage) -> None:
    entry = {
        "version": VERSION,
        "text": reply.text,
        "complete": reply.complete,
        "message": reply.message.model_dump(),
        "usage": cost,
    }
    partial = path.with_suffix(f".{uuid.uuid4().hex}.part")
    with suppress(OSError):  # a full disk must not cost the caller a reply that is paid for
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(json.dumps(entry, default=str), encoding="ascii")
        partial.replace(path)
