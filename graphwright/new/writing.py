"""The nodes that hand the best attempt to `delivery`."""

from graphwright.concurrency import in_thread
from graphwright.new.services import Services
from graphwright.new.staging import offer_of
from graphwright.state import RunState


async def approve(services: Services, state: RunState) -> RunState:
    if state["status"] == "aborted":
        return RunState(approved=False)
    if not services.approve:  # nobody is asked, so the files are staged only once
        return RunState(approved=services.delivery.allows(state["status"], state["checks"]))
    offer = await in_thread(offer_of, services.workspace, state)
    return RunState(approved=await services.delivery.consent(offer))


async def write_files(services: Services, state: RunState) -> RunState:
    if state["status"] == "aborted" or not services.has_workspace:
        return RunState(written_files=[])
    async with services.keeping_work(state):
        offer = await in_thread(offer_of, services.workspace, state, logged=not services.dry_run)
    delivered = await services.delivery.write(offer, state["approved"])
    errors = [delivered.refusal, *state["errors"]] if delivered.refusal else state["errors"]
    return RunState(status=delivered.status, written_files=delivered.written, kept=delivered.is_kept, errors=errors)
