"""Short ways to script a model and run the agent on it."""

from langchain_core.messages import AIMessage, ToolMessage

from graphwright.agent import build_agent
from graphwright.sandbox import choose_sandbox
from graphwright.testing import ScriptedModel

SANDBOX = "auto" if choose_sandbox() else "none"


def call(tool, /, **arguments):
    return calls((tool, arguments))


def calls(*named):
    return AIMessage("", tool_calls=[{"name": name, "args": args, "id": "same"} for name, args in named])


def run(ws, *replies, task="Do it", respond=None, **options):
    model = ScriptedModel(replies=list(replies), respond=respond)
    return build_agent(model, ws, **options).invoke({"task": task})


def observations(result):
    return [message.text for message in result["messages"] if isinstance(message, ToolMessage)]


def files(ws):
    found = (path.relative_to(ws).as_posix() for path in ws.rglob("*") if path.is_file())
    return {path: (ws / path).read_text() for path in found if not path.startswith(".graphwright/")}
