"""`graphwright batch`: many requirements, each into a folder of its own."""

from typing import Annotated

import typer

from graphwright.cli.given import read_skill
from graphwright.cli.options import (
    AllowPackageOption,
    CheckOption,
    DebugOption,
    JsonOption,
    MaxCostOption,
    ModelOption,
    NoVerifyOption,
    PlannerOption,
    PlannerPricesOption,
    PricesOption,
    SandboxOption,
    SkillOption,
    SkillsOption,
    TemplateOption,
    WorkspaceOption,
    home,
)
from graphwright.cli.startup import importing


def batch(
    context: typer.Context,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="CSV, TSV, xlsx, JSON, YAML, Markdown or text; - is stdin.")
    ],
    workspace: WorkspaceOption = None,
    template: TemplateOption = None,
    only_list: Annotated[
        bool, typer.Option("--list", help="Show the jobs as they were read, and run nothing.")
    ] = False,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, metavar="N", help="Model calls in flight, at most.")] = 16,
    no_verify: NoVerifyOption = False,
    check: CheckOption = None,
    allow_package: AllowPackageOption = None,
    retry_failed: Annotated[bool, typer.Option("--retry-failed", help="Generate failing jobs again.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace files that you wrote or edited, too.")
    ] = False,
    max_tokens: Annotated[
        int | None, typer.Option("--max-tokens", min=1, metavar="N", help="Stop once this run has used N tokens.")
    ] = None,
    prices: PricesOption = None,
    planner_prices: PlannerPricesOption = None,
    max_cost: MaxCostOption = None,
    skill: SkillOption = None,
    skills: SkillsOption = None,
    sheet: Annotated[str | None, typer.Option("--sheet", metavar="NAME", help="The workbook's sheet to read.")] = None,
    scheduler: Annotated[
        str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run the jobs on this Dask cluster.")
    ] = None,
    sandbox: SandboxOption = "auto",
    model: ModelOption = None,
    planner: PlannerOption = None,
    as_json: JsonOption = False,
    debug: DebugOption = False,
) -> None:
    """Generate a project for each requirement in FILE. Run it again to resume, or to roll out a template."""
    with importing():
        import asyncio
        import logging

        from graphwright.batch import arun_batch, list_jobs, read_batch
        from graphwright.cli.batch_view import (
            errors_shown,
            progress_display,
            show_listing,
            show_results_file,
            show_summary,
        )
        from graphwright.sandbox import choose_sandbox
        from graphwright.settings import load_settings
        from graphwright.templates import open_template

    if debug:
        logging.getLogger("graphwright").addHandler(logging.StreamHandler())
    folder = workspace or home(context) / "workspace"
    with errors_shown(as_json, debug):
        guidance = read_skill(skill, skills, workspace)
        opened = None if template is None else context.with_resource(open_template(template, choose_sandbox(sandbox)))
        requested = read_batch(file, sheet, asyncio.run(opened.questions()) if opened else None)
        if only_list:
            show_listing(requested, list_jobs(requested, folder, overwrite), as_json)
            return
    if not scheduler and not opened:
        with importing():
            import graphwright.models.compatible  # noqa: F401  # the model's client, which the batch loads

    with errors_shown(as_json, debug), progress_display() as display:
        work = arun_batch(
            requested,
            folder,
            model=model,
            planner=planner,
            template=opened,
            max_in_flight=jobs,
            verify=not no_verify,
            check=check,
            sandbox=sandbox,
            guidance=guidance,
            allow_packages=allow_package or (),
            overwrite=overwrite,
            retry_failed=retry_failed,
            max_tokens=max_tokens,
            prices=prices,
            planner_prices=planner_prices,
            max_cost=max_cost,
            scheduler=scheduler,
            settings=load_settings(home(context), model),
            interactive=True,
            on_progress=display.update,
            notify=display.say,
        )
        try:
            result = asyncio.run(work)
        except KeyboardInterrupt:
            display.say("Interrupted. Run the same command again to resume.")
            raise
    if as_json:
        show_results_file(result)
    else:
        show_summary(result)
    raise typer.Exit(result.exit_code)
