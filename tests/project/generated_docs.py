"""The parts of the docs that the code writes. To bring them up to date: python -m tests.project.generated_docs"""

import re

from typer.testing import CliRunner

from graphwright import build_graph
from graphwright.cli.program import COMMANDS, program
from graphwright.testing import ScriptedModel
from tests.project.support import ROOT


def help_texts():
    def fenced(*command):
        result = CliRunner().invoke(program, [*command, "--help"], prog_name="graphwright", terminal_width=100)
        assert result.exit_code == 0, result.output
        return f"```text\n{result.output}```"

    return "\n\n".join([fenced(), *(f"### {name}\n\n{fenced(name)}" for name in COMMANDS)])


def diagram():
    drawn = build_graph(ScriptedModel(), verify=False).get_graph().draw_mermaid(with_styles=False)
    return f"```mermaid\n{drawn}```"


PARTS = {"docs/cli.md": help_texts, "docs/architecture.md": diagram}


def up_to_date(page):
    before, _, after = re.split(r"<!-- (?:end of )?generated -->", (ROOT / page).read_text(encoding="utf-8"))
    return f"{before}<!-- generated -->\n{PARTS[page]()}\n<!-- end of generated -->{after}"


if __name__ == "__main__":
    for name in PARTS:
        (ROOT / name).write_text(up_to_date(name), encoding="utf-8")
