"""The model's part in a series of steps."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage

from graphwright.chains.replies import UnusableReply
from graphwright.chains.small.steps import FENCE, Step
from graphwright.checks.source import syntax_error
from graphwright.models import Profile, Request, Session

_ROLE = "You are an expert programmer."
# Left to itself, a small model spends half its tokens on docstrings, and then enforces the rules that it made up there.
_TERSE_EXCHANGE = (
    HumanMessage("Make shapes.py with square(side), the area of a square.\n\nWrite the complete shapes.py."),
    AIMessage("```python\ndef square(side):\n    return side * side\n```"),
)
TEMPERATURE = 0.9


class Draw(NamedTuple):
    number: int = 0  # the seed
    temperature: float = 0
    is_terse: bool = True
    tries: int = 1  # for each step


@dataclass(frozen=True)
class Sampler:
    session: Session
    profile: Profile
    question: str
    path: str

    async def fill(self, steps: Sequence[Step], draw: Draw) -> str:
        """The text of a reply, from its opening fence on."""
        suffix = PurePosixPath(self.path).suffix
        text = f"{FENCE}{'python' if suffix == '.py' else suffix[1:]}\n" * self.profile.prefill
        for step in steps:
            if not (step.unless and step.unless in text):
                text += step.given
                text = await self._continued(text, step, draw) if step.stop else text
        return text

    async def _continued(self, text: str, step: Step, draw: Draw) -> str:
        for number in range(draw.tries):
            # By the third try, perhaps it was no loop, and the code is simply long.
            attempt = step._replace(tokens=3 * step.tokens) if number == 2 else step
            if (more := await self._ask(text, attempt, Draw(number, TEMPERATURE) if number else draw)) is not None:
                whole = (text + step.lead * self.profile.prefill + more + step.closing).rstrip()
                whole += "\n" * ("\n" not in whole)
                if number == draw.tries - 1 > 0 or not self._is_broken(whole):
                    return whole
        raise UnusableReply(f"the reply for {self.path} was cut off before its end, or is not Python")

    def _is_broken(self, text: str) -> bool:
        code = text.partition("\n")[2]
        is_checked = self.profile.prefill and self.path.endswith(".py")
        return bool(is_checked and syntax_error(code) and syntax_error(f"{code} pass"))  # it may end in a heading

    async def _ask(self, text: str, step: Step, draw: Draw) -> str | None:
        prefill = (text + step.hint + step.lead) * self.profile.prefill
        request = Request(
            [SystemMessage(_ROLE), *(_TERSE_EXCHANGE if draw.is_terse else ()), HumanMessage(self.question)],
            step.tokens,
            prefill=prefill,
            stop=(FENCE, *step.stop),
            temperature=draw.temperature,
            sample=draw.number,
        )
        reply = await self.session.ask(request)
        return reply.text[len(prefill) :] if reply.complete else None
