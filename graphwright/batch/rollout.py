"""Bringing a project up to its row's render with no model: merge, check, then write all of it or none."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace

from graphwright.batch.disk import machine_fault
from graphwright.batch.jobs import BatchJob
from graphwright.batch.ledger import Ledger
from graphwright.batch.recheck import Recheck
from graphwright.batch.rendering import render_key
from graphwright.batch.renders import Outcome, Renders, Step
from graphwright.batch.results import Effect, JobResult, TemplateResult, is_written
from graphwright.checks.results import describe
from graphwright.concurrency import in_thread
from graphwright.delivery import Offer, keep
from graphwright.errors import GraphwrightError, MachineError
from graphwright.files import Change, Folder, Run, Workspace, digest
from graphwright.judge import verdict
from graphwright.new.artifacts import content_of
from graphwright.new.host_checks import HostCheckError
from graphwright.state import Check, Status
from graphwright.templates import Order, Rendered, Template
from graphwright.templates.merging import Merge, merge
from graphwright.templates.merging_lines import CONFLICT_MARK
from graphwright.templates.updated import as_last_updated

_MANIFESTS = ("package.json", "go.mod", "Cargo.toml")  # those whose toolchains write locks
# In the place of a run's id.
_NOT_WRITTEN = "not-written"
_FOUND = "found"  # the folder held the template's files already


@dataclass(frozen=True)
class _Work:
    job: BatchJob
    base: Step | None
    merged: Merge
    checks: list[Check]
    began: float


class Rollout:
    """One run of a batch with a template."""

    def __init__(self, template: Template, ledger: Ledger, workspace: Workspace, recheck: Recheck) -> None:
        self.renders = Renders(ledger, workspace)
        self.source = template.source
        self._template = template
        self._ledger = ledger
        self._workspace = workspace
        self._recheck = recheck
        self._tried: set[str] = set()

    def key(self, job: BatchJob) -> str:
        return render_key(self._template, job)

    def is_due(self, job: BatchJob) -> bool:
        """Whether the project is behind its render, or was left with something to mend."""
        base = self.renders.base(job.name)
        if base is None or base.render != self.key(job):
            return True
        return bool(base.outcome and base.outcome["status"] in ("failing", "aborted")) or bool(self._new_tests(job))

    async def bring_up(self, job: BatchJob, group: str) -> None:
        began = time.monotonic()
        base = await in_thread(self.renders.base, job.name)
        try:
            merged = await in_thread(self._merge, job, base, await self._last_render(job, base))
            checks = []
            if not merged.conflicts:
                judgement = await self._recheck.judge(job, merged.changes)
                checks = judgement.checks
                await in_thread(self._refresh_locks, job, merged, judgement.locks)
            await in_thread(self._conclude, _Work(job, base, merged, checks, began), group)
        except HostCheckError:
            raise
        except (GraphwrightError, OSError) as error:
            if fault := machine_fault(error):
                raise fault from error
            outcome = _outcome(_Work(job, base, Merge(), [], began), "held back", "aborted", [str(error)])
            await in_thread(self.renders.record, Step(job.name, self.key(job), _NOT_WRITTEN, outcome))
            self._tried.add(job.name)

    def described(self, job: BatchJob, result: JobResult, is_made_now: bool) -> JobResult:
        """The result of the model's work, if any, with that of the latest roll-out on top."""
        step = self.renders.latest(job.name) if job.name in self._tried else self.renders.base(job.name)
        if job.requirement and not is_written(result):
            return result
        if step is None or step.render != self.key(job):
            return result | {"status": "pending"}
        outline, files = self.renders.outline(step.render)
        effect: Effect = "made" if is_made_now else "unchanged"
        about = TemplateResult(
            version=self._template.version, effect=effect, changed=[], conflicts=[], notes=outline.notes
        )
        folder = self._workspace.root / job.name  # the plan or a person may have deleted some
        present = [path for path in {*files, *result["files"]} if os.path.lexists(folder / path)]
        result = result | {"template": about, "files": sorted(present)}
        if (outcome := step.outcome) is None:
            return result
        if job.name in self._tried:
            about["effect"], about["changed"] = outcome["effect"], outcome["changed"]
            about["conflicts"], about["notes"] = outcome["conflicts"], [*outline.notes, *outcome["notes"]]
        return result | {
            "status": outcome["status"],
            "checks": outcome["checks"],
            "errors": outcome["errors"],
            "run_id": outcome["run_id"] or result["run_id"],
            "seconds": outcome["seconds"],
        }

    async def _last_render(self, job: BatchJob, base: Step | None) -> Rendered:
        if base is None:
            return Rendered()
        ours = await in_thread(self.renders.load, base.render)
        if base.render == self.key(job):
            return ours
        project = Folder(self._workspace.target(job.name), hard_links=True)
        return await as_last_updated(self._template, ours, project, Order(job.answers, job.name))

    def _merge(self, job: BatchJob, base: Step | None, old: Rendered) -> Merge:
        new, folder = self.renders.load(self.key(job)), self._workspace.target(job.name)
        merged = merge(old, new, folder, template_wins=self._recheck.recipe.overwrite)
        tests = self._new_tests(job)
        merged.changes = [*(change for change in merged.changes if change.path not in tests), *tests.values()]
        for path in base.outcome["conflicts"] if base and base.outcome else ():
            if (folder / path).is_file() and CONFLICT_MARK in (folder / path).read_bytes():
                merged.conflicts[path] = "it still holds the marks of a conflict"
        return merged

    def _refresh_locks(self, job: BatchJob, merged: Merge, locks: Mapping[str, str]) -> None:
        """A lock that the project has, and the template has not, follows the template's change to a manifest."""
        changed = {change.path for change in merged.changes}
        if not any(path.rpartition("/")[2] in _MANIFESTS for path in changed):
            return
        project = Folder(self._workspace.target(job.name), hard_links=True)
        for path in locks.keys() - changed - self.renders.outline(self.key(job))[1].keys():
            if project.status(path) and (now := project.digest(path)) != digest(locks[path].encode()):
                merged.changes.append(Change(path, locks[path].encode(), now))
                merged.sources[path] = path, now

    def _new_tests(self, job: BatchJob) -> dict[str, Change]:
        """A row with no requirement has no draft to bring its tests, so they come with the template's files."""
        if job.requirement or not job.tests:
            return {}
        folder, own = Folder(self._workspace.target(job.name), hard_links=True), self._ledger.outputs(job.name)
        changes = {}
        for file in job.tests:
            path, content = file["path"], content_of(file)
            now = folder.digest(path) if folder.status(path) else None
            if now is None or (now != digest(content) and (path, now) in own):
                changes[path] = Change(path, content, now)
        return changes

    def _conclude(self, work: _Work, group: str) -> None:
        """In one thread, so that no cancellation comes between a write and its record."""
        job, base, merged = work.job, work.base, work.merged
        status = "aborted" if merged.conflicts else verdict.status_of(work.checks)
        if merged.changes:
            summary = f"template {self.source} {self._template.version}".strip()
            self._deliver(work, status, self._workspace.begin("batch", summary, job.name, group))
        elif merged.conflicts and not (base and base.render == self.key(job)):
            outcome = _outcome(work, "conflict", status, [_conflict_text(merged)])
            self.renders.record(Step(job.name, self.key(job), _NOT_WRITTEN, outcome))
        else:
            errors = [_conflict_text(merged)] if merged.conflicts else describe(work.checks)
            outcome = _outcome(work, "conflict" if merged.conflicts else "unchanged", status, errors)
            run_id = base.run_id if base else _FOUND  # it stands and falls with the run that wrote the files
            self.renders.record(Step(job.name, self.key(job), run_id, outcome), is_written=True)
        self._tried.add(job.name)

    def _deliver(self, work: _Work, status: Status, run: Run) -> None:
        job, changes = work.job, work.merged.changes
        effect: Effect = "updated" if work.base else "made"
        errors = describe(work.checks)
        # Until the write is known to be done, the step asks to be checked again.
        step = Step(job.name, self.key(job), run.id, _outcome(work, effect, "aborted", errors, run.id))
        self.renders.record(step)
        self._claim(job, work.merged)
        obstacle = _obstacle(work, status)
        try:
            if not obstacle:
                run.commit(changes, [change.path for change in changes])
        except MachineError:
            raise
        except GraphwrightError as error:
            obstacle = str(error)
        if obstacle:
            keep(Offer(run, changes, status), obstacle)
            marks = ", with git's marks to resolve," if work.merged.conflicts else " all the same,"
            errors = [obstacle, *errors, f"To write it{marks} run `graphwright apply {run.id} --overwrite`."]
            effect = "conflict" if work.merged.conflicts else "held back"
            status = "failing" if status == "failing" else "aborted"
        elif status == "unverified" and self._was_failing(work):  # no worse, and nothing shows that it is mended
            status, errors = "failing", [verdict.evidence(work.checks)]
        run.finish(status, obstacle or verdict.evidence(work.checks))
        outcome = _outcome(work, effect, status, errors, run.id)
        self.renders.record(replace(step, outcome=outcome), is_written=not obstacle)

    def _was_failing(self, work: _Work) -> bool:
        last = work.base and (work.base.outcome or self._ledger.result(work.job))
        return bool(last and last["status"] == "failing")

    def _claim(self, job: BatchJob, merged: Merge) -> None:
        """A file that no person has edited stays ours, so that a changed requirement may replace it."""
        own = self._ledger.outputs(job.name)
        written = {c.path: digest(c.content) for c in merged.changes if c.content is not None and not c.folder}
        ours = (path for path in written if path not in merged.sources or merged.sources[path] in own)
        self._ledger.store_outputs(job.name, {path: written[path] for path in ours})


def _obstacle(work: _Work, status: Status) -> str:
    if work.merged.conflicts:
        return _conflict_text(work.merged)
    if work.base is None and all(change.base is None for change in work.merged.changes):
        return ""
    if status == "failing":
        return f"the template's change was not written, as with it {verdict.evidence(work.checks)}"
    return verdict.why_it_replaces_nothing(status, work.checks)


def _conflict_text(merged: Merge) -> str:
    return "; ".join(f"conflict in {path}: {why}" for path, why in merged.conflicts.items())


def _outcome(work: _Work, effect: Effect, status: Status, errors: list[str], run_id: str = "") -> Outcome:
    changed = [change.path for change in work.merged.changes if not change.folder]
    return Outcome(
        effect=effect,
        status=status,
        changed=changed if effect == "updated" else [],
        conflicts=list(work.merged.conflicts),
        notes=work.merged.notes,
        checks=work.checks,
        errors=errors,
        run_id=run_id,
        seconds=round(time.monotonic() - work.began, 2),
    )
