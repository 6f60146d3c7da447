"""For a capable model: a plan, then every body at once. The planner of a change and a repair may look at the code."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import PurePosixPath

from graphwright.checks.tree import Files, Tree
from graphwright.concurrency import gather, in_thread
from graphwright.editing import looking, repo_map
from graphwright.editing.asking import ask_for
from graphwright.editing.replies import UnusableReply
from graphwright.models import Request, Session
from graphwright.new import bodies, sections
from graphwright.new.bounds import check_removals
from graphwright.new.briefing import briefing, fitted, room_for_requirement
from graphwright.new.head_start import HeadStart
from graphwright.new.plans import PLAN_SCHEMA, Plan, read_change, read_plan
from graphwright.new.repairing import ask_for_repair
from graphwright.new.rulings import ask_for_ruling
from graphwright.new.spec import Spec
from graphwright.new.writer import Failure, Writer, empty_markers, messages, prompt
from graphwright.state import PlannedFile

# They settle how all other files import, so they are written first and shown to those.
_SETTLING = ("package.json", "tsconfig.json", "go.mod", "Cargo.toml")
# A file for which the plan cites no section gets the parts of a long requirement that are nearest to it.
_SHARES = 4  # times as much as an even split among the files would give it
_LEAST_SHARE = 32_000  # characters
_REQUIREMENT = "REQUIREMENT"  # the name under which a body may look at the rest
_BODY_LOOKS = 2


class PlanningWriter(Writer):
    repairs = 3

    async def plan(self) -> Plan:
        return await fitted(self._plan, room_for_requirement(self.profile), len(self.spec.requirement))

    async def _plan(self, room: int) -> Plan:
        spec, on_text, rule = self.spec, None, ""
        if len(spec.requirement) > sections.LONG:
            spec, rule = replace(spec, requirement=sections.numbered(spec.requirement)), f"\n\n{prompt('sections')}"
        if spec.is_change:
            seen = await in_thread(
                repo_map.repo_map, spec.existing, spec.requirement, min(repo_map.CHARACTERS, room // 2)
            )
            question = await in_thread(partial(briefing, "change", spec, room, map=seen))
            request = Request(messages(prompt("change_rules", spec=spec), question + rule))
        else:
            question = await in_thread(briefing, "plan", spec, room)
            request = Request(messages(prompt("plan_rules", spec=spec), question + rule), schema=PLAN_SCHEMA)
        # Among existing files, the plan may end in a conflict, which should cost no body.
        if self.profile.streams and not spec.existing and len(spec.requirement) <= min(room, sections.LONG):
            on_text = self._head_start.follow
        plan = await ask_for(self._looking(room, looking.ROUNDS), request, self._read_plan, on_text=on_text)
        if len(spec.requirement) > room:
            plan.notes.append("the requirement does not fit the model's context, so the plan rests on parts of it")
        return plan

    def _looking(self, room: int, rounds: int, *, at_requirement: bool = False) -> Session:
        files = self.spec.existing if self.spec.is_change else Tree.of({})
        if at_requirement:
            files = files.with_changes({_REQUIREMENT: self.spec.requirement.encode()})
        return (
            looking.Looking(self.session, files, min(looking.CHARACTERS, room // 2), rounds) if files else self.session
        )

    def _read_plan(self, text: str) -> Plan:
        try:
            plan = read_change(text, self.spec.existing) if self.spec.is_change else read_plan(text)
            check_removals(replace(self.spec, plan=plan.files, declared=plan.declared))
        except ValueError:
            self._head_start.start_over()  # its bodies would hold the slots that the next try needs
            raise
        return plan

    @cached_property
    def _head_start(self) -> HeadStart:
        return HeadStart(self._early_body, self.spec.user_tests)

    async def _early_body(self, begun: Plan) -> str | None:
        spec = replace(self.spec, plan=begun.files, declared=begun.declared)
        return await self._body(spec, begun.files[-1], "", {}, is_early=True)

    async def aclose(self) -> None:
        await self._head_start.aclose()

    async def write(self, plan: Sequence[PlannedFile], current: Files) -> None:
        begun = self._head_start.fitting(Plan(list(plan), self.spec.declared))
        rows = {file["path"]: file for file in plan}

        async def write_one(path: str, settled: Files) -> None:
            with self.writing(path):
                body = await (begun.get(path) or self._body(self.spec, rows[path], current.get(path, ""), settled))
                if body is not None:
                    self.written[path] = body

        paths = self.to_ask(plan)
        first = [path for path in paths if PurePosixPath(path).name in _SETTLING]
        await gather(write_one(path, {}) for path in first)
        settled = dict(self.written)
        await gather(write_one(path, settled) for path in paths if path not in first)
        self.written |= {path: text for path, text in empty_markers(plan).items() if path not in self.spec.existing}

    async def _body(
        self, spec: Spec, file: PlannedFile, current: str, settled: Files, is_early: bool = False
    ) -> str | None:
        if edits := [edit for edit in self.planned_edits if edit.path == file["path"]]:
            with suppress(UnusableReply):  # asking for this one file costs less than another plan
                return await in_thread(bodies.as_edited, edits, current, spec)
        read = self._reader(spec, file, current)
        needed, most = self._needed_by(file, spec)

        def sees_all(room: int) -> bool:
            return needed == spec.requirement and len(needed) <= room

        def request(room: int) -> Request:
            about = briefing(
                "project", replace(spec, requirement=needed), room, bodies.subject_of(file), settled=settled
            )
            sample = bodies.neighbour(file, spec) if spec.is_change and not current else {}
            shown = bodies.shown_part(file, current, spec)
            rest = "" if sees_all(room) else _REQUIREMENT
            question = prompt("body", path=file["path"], current=shown, sample=sample, is_early=is_early, rest=rest)
            is_shared = not is_early and sees_all(room)
            return Request(messages(about, question), shared_messages=int(is_shared))

        async def ask(room: int) -> str | None:
            is_quick = not spec.is_change and sees_all(room)
            asked = request(room) if is_quick else await in_thread(request, room)
            return await ask_for(self._looking(room, _BODY_LOOKS, at_requirement=not sees_all(room)), asked, read)

        return await fitted(ask, most, len(needed))

    def _reader(self, spec: Spec, file: PlannedFile, current: str) -> Callable[[str], str | None]:
        """A reply that would lose the user's work is refused. A second such reply leaves their file as it is."""
        was_refused = False

        def read(reply: str) -> str | None:
            nonlocal was_refused
            try:
                return bodies.read_planned(file, current, spec, reply)
            except bodies.LosesUsersWork:
                if not was_refused:
                    was_refused = True
                    raise
                self.notes.append(f"{file['path']} is left as it was: the model's version would lose your work")
                return None

        return read

    def _needed_by(self, file: PlannedFile, spec: Spec) -> tuple[str, int]:
        """What a file's writer needs of the requirement, and the room to which that is cut."""
        text, room = spec.requirement, room_for_requirement(self.profile, len(spec.plan))
        if len(text) <= sections.LONG:
            return text, room
        shared = sections.cited(" ".join(spec.declared.get("conventions", ())))
        if own := sections.cited(bodies.subject_of(file)):
            return sections.with_only(text, own | shared), room_for_requirement(self.profile)
        return text, min(room, max(_LEAST_SHARE, _SHARES * len(text) // max(1, len(spec.plan))))

    async def repair(self, failure: Failure) -> dict[str, str] | None:
        changed = await ask_for_repair(self.session, self.spec, failure, room_for_requirement(self.profile))
        for path in changed:
            self.announce(path, "repairing")
        return changed or None

    async def wrong_tests(self, files: Files, failing: Sequence[str], some_pass: bool) -> dict[str, str]:
        return await ask_for_ruling(self.session, self.spec, files, failing, room_for_requirement(self.profile))
