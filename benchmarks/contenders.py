"""The tools that can be compared, and how each is started."""

import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.task_sets import PLAIN_NAME


@dataclass(frozen=True)
class Contender:
    """In `command`, {requirement}, {folder} and {model} are filled in. It runs in the project's folder."""

    name: str
    command: tuple[str, ...]
    variables: Mapping[str, str] = field(default_factory=dict)
    stdin: str = ""
    requirement_file: str = ""  # for a tool that reads the requirement from its folder
    given_files: Mapping[str, str] = field(default_factory=dict)  # what its folder holds at the start
    subfolder: str = ""  # where in its folder it puts the project
    isolated: bool = True  # no network but loopback, and a home of its own
    reports_status: bool = False

    def arguments(self, **values: str) -> list[str]:
        placeholder = re.compile(rf"\{{({'|'.join(values)})\}}")
        return [placeholder.sub(lambda match: values[match[1]], word) for word in self.command]


PROGRAM = (sys.executable, "-P", "-m", "graphwright")  # -P: a generated module must not shadow an import

# Not isolated: it has its own sandbox, and installs a project's packages from the index.
GRAPHWRIGHT = Contender(
    "graphwright",
    (*PROGRAM, "new", "{requirement}", "-w", "{folder}", "--json", "--model", "{model}"),
    isolated=False,
    reports_status=True,
)
ONE_SHOT = Contender(
    "one-shot",
    (sys.executable, str(Path(__file__).with_name("one_shot.py")), "{requirement}", "{folder}"),
    isolated=False,
)
BARE_PROMPT = Contender(
    "bare-prompt",
    (sys.executable, str(Path(__file__).with_name("bare_prompt.py")), "{requirement}", "{folder}"),
    isolated=False,
)

AIDER_OPTIONS = (
    "--model openai/{model} --edit-format whole --no-git --yes-always --no-analytics --no-check-update"
    " --no-show-model-warnings --no-suggest-shell-commands --no-detect-urls --message {requirement}"
)
CL100K_FILE = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # tiktoken's name for its cached cl100k_base


def aider(peers: Path) -> Contender:
    command = (_program(peers / "aider/bin/aider"), *AIDER_OPTIONS.split())
    return Contender("aider", command, {"LITELLM_LOCAL_MODEL_COST_MAP": "True"})


def gpt_engineer(peers: Path) -> Contender:
    command = (_program(peers / "gpt-engineer/bin/gpte"), "{folder}", "--model", "{model}")
    encoding = next(peers.glob(f"*/lib/*/site-packages/litellm/**/{CL100K_FILE}"), None)
    if encoding is None:
        raise ValueError(f"gpt-engineer needs the tokenizer that litellm ships: install aider under {peers} too")
    variables = {"LOCAL_MODEL": "true", "TIKTOKEN_CACHE_DIR": str(encoding.parent)}
    # It asks whether to run the project, then whether to send analytics, and writes its files only after both answers.
    return Contender("gpt-engineer", command, variables, stdin="n\nn\n", requirement_file="prompt")


PEERS = {"aider": aider, "gpt-engineer": gpt_engineer}


def find(tool: str, peers: Path | None) -> Contender:
    """The contender for a preset's name, or for `NAME=COMMAND`."""
    name, is_command, command = tool.partition("=")
    if is_command:
        words = shlex.split(command)
        if not PLAIN_NAME.fullmatch(name) or not words or "{requirement}" not in command:
            raise ValueError(f"{tool!r} should be a plain name, '=', and a command with {{requirement}} in it")
        return Contender(name, (_program(Path(words[0])), *words[1:]))
    if name in PEERS:
        if peers is None:
            raise ValueError(f"{name} needs --peers, the folder that holds its environment")
        return PEERS[name](peers.resolve())
    presets = {contender.name: contender for contender in (GRAPHWRIGHT, BARE_PROMPT, ONE_SHOT)}
    if name not in presets:
        raise ValueError(f"unknown tool {name!r}: choose {', '.join([*presets, *PEERS])}, or give NAME=COMMAND")
    return presets[name]


def _program(path: Path) -> str:
    if not (found := shutil.which(path)):
        raise ValueError(f"{path} is not installed")
    return str(Path(found).absolute())
