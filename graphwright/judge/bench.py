"""A folder with a change made to it, in as many drafts as its checks need."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar

from graphwright.checks.tree import Tree
from graphwright.concurrency import held, in_thread
from graphwright.files import Change, Draft, Folder
from graphwright.files.paths import join
from graphwright.files.scratch import Scratch
from graphwright.loans import LoanError
from graphwright.toolchains.base import Installed, Part, Setup, Site
from graphwright.toolchains.packages import is_asked_by_a_model
from graphwright.toolchains.settings import copied_example, is_setting, variables_of

T = TypeVar("T")
TakeDraft = Callable[[], Draft]


class Preparation(Enum):
    """How much of the recipe's preparation a run gets."""

    NONE = auto()
    SETTINGS = auto()
    ALL = auto()
    SUGGESTED = auto()  # all, and the README's own set-up commands


def tree_of(draft: Draft) -> Tree:
    """The files as they were taken, whatever has run in the draft since."""
    return Tree(draft.paths(), draft.original, draft.stamp)


def changed_tree(tree: Tree, changes: Sequence[Change]) -> Tree:
    return tree.with_changes({change.path: change.content for change in changes if not change.folder})


def furnish(site: Site, installed: Installed, preparation: Preparation) -> None:
    """Put in the draft what the installation built, and the settings of the recipe."""
    folder, part = Folder(site.draft.root), site.part
    for path, kept in installed.built.items():
        folder.write(join(part.folder, path), kept.read_bytes())
    if preparation is not Preparation.NONE:
        site.variables = variables_of(part.recipe.prepare, part.files)
        for example in filter(None, (copied_example(step, part.files) for step in part.recipe.prepare)):
            if ".env" not in part.files:
                folder.write(join(part.folder, ".env"), part.files.content(example))


@dataclass
class Bench:
    """Each run of code gets a draft of its own, so that none sees what another left and none of that is written."""

    take_draft: TakeDraft
    setup: Setup
    changes: Sequence[Change]
    unused: Draft | None = None  # one that holds the changes, and in which nothing has run
    reused: Draft | None = None  # for runs that come one after another: resetting a draft is quicker than taking one
    may_borrow: bool = True
    _warm: dict[tuple[str, str], tuple[Part, Setup, Installed]] = field(default_factory=dict)  # each part's latest

    async def retried(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """For work on this bench's drafts. If borrowed files will not do, it is done again on full copies."""
        try:
            return await attempt()
        except LoanError:
            self.may_borrow, self.unused = False, None
            return await attempt()

    async def on_draft(self, run: Callable[[Draft], Awaitable[T]]) -> T:
        async def attempt() -> T:
            async with self.draft() as draft:
                return await run(draft)

        return await self.retried(attempt)

    def _ready(self, draft: Draft) -> None:
        if not self.may_borrow:
            draft.fetch_all()
        draft.apply(self.changes)

    @asynccontextmanager
    async def draft(self) -> AsyncIterator[Draft]:
        if self.reused:
            await in_thread(self.reused.reset)
            await in_thread(self._ready, self.reused)
            yield self.reused
            return
        if self.unused:
            draft, self.unused = self.unused, None
            yield draft
            return
        async with held(self.take_draft) as draft:
            await in_thread(self._ready, draft)
            yield draft

    async def _install(self, part: Part, draft: Draft, scratch: Path, wanted: Sequence[str]) -> Installed:
        await in_thread(draft.fetch, [part.folder])
        if not is_asked_by_a_model():
            return await part.toolchain.install(part, self.setup, draft, scratch, wanted)
        # It may have written any file, so none vouches for a package, an index or a URL.
        unvouched = replace(part, users_files=Tree.of({}))
        installed = await part.toolchain.install(unvouched, self.setup, draft, scratch, wanted)
        # A lock that was made without the folder's own must not replace it.
        new_locks = {path: text for path, text in installed.locks.items() if path not in part.users_files}
        return replace(installed, locks=new_locks)

    async def warm_up(self, part: Part) -> Installed:
        """Install a part for its report and the caches. A draft is no worse for a build, so none is spent."""
        installed = await self.retried(lambda: self._warm_up(part))
        self._warm[part.toolchain.name, part.folder] = part, self.setup, installed
        return installed

    def _shared_installation(self, part: Part) -> Installed | None:
        """That of `warm_up`, if it was of just this part and set-up and serves any draft."""
        warmed, setup, installed = self._warm.get((part.toolchain.name, part.folder), (None, None, None))
        return installed if installed and installed.is_shared and warmed is part and setup is self.setup else None

    async def _warm_up(self, part: Part) -> Installed:
        async with held(lambda: closing(Scratch())) as scratch:
            if self.unused:
                return await self._install(part, self.unused, scratch.path, ())
            async with self.draft() as draft:
                return await self._install(part, draft, scratch.path, ())

    @asynccontextmanager
    async def site(
        self,
        part: Part,
        preparation: Preparation = Preparation.SETTINGS,
        wanted: Sequence[str] = (),
        then: Mapping[str, bytes | None] | None = None,
    ) -> AsyncIterator[tuple[Installed, Site | None]]:
        """The part, installed in a fresh draft. `then` holds files of the part to put back or remove after that."""
        async with self.draft() as draft, AsyncExitStack() as stack:
            if not wanted and (installed := self._shared_installation(part)):
                await in_thread(draft.fetch, [part.folder])
            else:
                scratch = await stack.enter_async_context(held(lambda: closing(Scratch())))
                installed = await self._install(part, draft, scratch.path, wanted)
            if installed.environment is None:
                yield installed, None
                return
            site = Site(part, self.setup, draft, installed.environment)
            await in_thread(furnish, site, installed, preparation)
            restored = [Change(join(part.folder, path), content, None) for path, content in (then or {}).items()]
            await in_thread(draft.apply, restored)
            if preparation is Preparation.SUGGESTED:
                await site.run_suggested()
            for step in part.recipe.prepare if preparation in (Preparation.ALL, Preparation.SUGGESTED) else ():
                if not is_setting(step):  # the smoke run reports a step that fails
                    await site.run(step)
            yield installed, site
