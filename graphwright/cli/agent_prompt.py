"""The agent's interactive prompt."""

import signal
import sys

from langchain_core.messages import AIMessage, HumanMessage
from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory
from prompt_toolkit.output import create_output

from graphwright.cli.agent_conversation import Conversation
from graphwright.cli.terminal import say
from graphwright.errors import GraphwrightError
from graphwright.files import redact
from graphwright.phrases import name_some

_HELP = "/undo takes back the last write, /clear forgets the conversation, Ctrl-C ends a turn, Ctrl-D or /exit leaves."
_HISTORY = "prompts"


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        super().store_string(redact(string))


def converse(conversation: Conversation, *, debug: bool) -> None:
    """Take tasks until the user leaves."""
    workspace = conversation.workspace
    workspace.prepare()
    history = workspace.history_folder / _HISTORY
    if history.is_symlink():  # a cloned project can bring one, to have prompts appended to some other file
        history.unlink()
    prompt: PromptSession[str] = PromptSession("> ", history=_History(history), output=create_output(sys.stderr))
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # unlike Ctrl-C, this ends the program
    say(f"Working in {workspace.root}\n{_HELP}")
    while True:
        try:
            line = prompt.prompt().strip()
            if line in ("/exit", "/quit", "exit", "quit"):
                return
            _obey(conversation, line)
        except KeyboardInterrupt:
            continue
        except EOFError:
            return
        except GraphwrightError as error:
            if debug:
                raise
            say(f"error: {error}")


def _obey(conversation: Conversation, line: str) -> None:
    if line == "/clear":
        conversation.messages = []
    elif line == "/undo":
        note = f"Undone: {name_some(conversation.workspace.undo())}"
        conversation.messages += [HumanMessage("Undo the last write."), AIMessage(note)]
        say(note)
    elif line.startswith("/") and line[1:].isalpha():
        say(_HELP)
    elif line:
        conversation.turn(line)
