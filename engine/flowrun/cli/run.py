"""flowrun run"""

from functools import partial
from pathlib import Path
from typing import Any

import click

from flowrun.cli.options import carry_out, given, reuse_option, shared_options, workspace_option


def _complete_workflow(ctx: click.Context, param: click.Parameter, start: str) -> list[Any]:
    from click.shell_completion import CompletionItem

    from flowrun.definitions.workflows.catalog import Catalog

    names = [entry.name for entry in Catalog(Path.cwd()).entries() if entry.name.startswith(start)]
    return names or [CompletionItem(start, type="file")]


@click.command(add_help_option=False)
@click.argument("name", metavar="WORKFLOW", required=False, shell_complete=_complete_workflow)
@click.argument("text", nargs=-1)
@click.option("--args", "json_args", metavar="JSON|@FILE", help="The script's args, as JSON.")
@click.option("-a", "pairs", multiple=True, metavar="KEY=VALUE", help="One property of args.")
@workspace_option
@reuse_option
@shared_options
@click.option("-h", "--help", "wants_help", is_flag=True, help="Show this, or the arguments of WORKFLOW.")
@click.pass_context
def command(
    ctx: click.Context,
    /,
    *,
    name: str | None,
    text: tuple[str, ...],
    json_args: str | None,
    pairs: tuple[str, ...],
    workspace: Path,
    reuse: str | None,
    detach: bool,
    as_json: bool,
    quiet: bool,
    events: str | None,
    wants_help: bool,
    **flags: Any,
) -> None:
    """Run a workflow.

    WORKFLOW is a path, or a name from `flowrun list`. TEXT becomes its args, or their first property.
    """
    if name is None:
        if not wants_help:
            ctx.fail("name a WORKFLOW. See: flowrun list")
        click.echo(ctx.get_help())
        return

    from flowrun.core.text import printable
    from flowrun.definitions.settings import load_settings
    from flowrun.definitions.workflows.catalog import find_workflow
    from flowrun.script.args import build_args, describe_args
    from flowrun.script.loader import load

    settings = load_settings(workspace, given(flags))
    workflow = load(find_workflow(name, workspace, no_project=settings.no_project))
    if wants_help:
        click.echo(printable(describe_args(workflow)))
        return
    args = build_args(workflow, text=text, json_args=json_args, pairs=pairs)

    from flowrun.cli.last import named_run
    from flowrun.run.launch import start

    reuse = reuse and named_run(reuse, here=workspace, as_event=bool(events)).id
    begin = partial(start, workflow, args, workspace, settings, reuse=reuse)
    ctx.exit(carry_out(begin, detach=detach, as_json=as_json, quiet=quiet, events=events))
