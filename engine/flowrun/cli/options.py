"""The options that several commands share."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from flowrun.run.attempt import Attempt
    from flowrun.run.hooks import Hooks

F = TypeVar("F", bound=Callable[..., Any])

workspace_option = click.option(
    "-C",
    "workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    metavar="DIR",
    help="The workspace (default: the current folder).",
)
temporal_option = click.option(
    "--temporal", metavar="HOST:PORT", help="The Temporal server through which workers take commands."
)
store_option = click.option(
    "--store", metavar="URL", help="The folder or s3://BUCKET/PREFIX through which files reach workers."
)
_SETTINGS = (
    click.option(
        "--model",
        multiple=True,
        metavar="NAME",
        help="For agents that name none (default: sonnet). opus=haiku remaps one name, all=NAME every one.",
    ),
    click.option(
        "--via",
        type=click.Choice(["claude-code", "api"], case_sensitive=False),
        help="Reach Claude through your installed Claude Code, or with a key (default: api).",
    ),
    click.option("--concurrency", type=int, metavar="N", help="Agents at once (default: 16)."),
    click.option("--max-cost", type=float, metavar="USD", help="Suspend at this cost (default: 50)."),
    click.option("--max-agents", type=int, metavar="N", help="Suspend at this many agents (default: 1000)."),
    click.option(
        "--token-budget", type=int, metavar="N", help="The script's budget.total, in output tokens."
    ),
    click.option(
        "--allow",
        multiple=True,
        metavar="GRANT",
        help="write[=PATH], commit, web[=HOST], network, mcp[=SERVER], read=PATH, env=NAME, "
        "service=HOST:PORT.",
    ),
    click.option(
        "--deny", multiple=True, metavar="GRANT", help="Refuse a grant, so that it is never asked for."
    ),
    click.option(
        "--read-only", is_flag=True, help="Deny write, commit, network and MCP tools that may write."
    ),
    click.option(
        "--no-project",
        is_flag=True,
        help="Ignore the workspace's settings, instructions, agent files and workflows.",
    ),
    click.option(
        "--no-sandbox", is_flag=True, help="Run commands unconfined. Only for throwaway containers."
    ),
    temporal_option,
    store_option,
    click.option("--wait-for-quota", is_flag=True, help="Sleep through a spent quota, and do not suspend."),
    click.option("--dry-run", is_flag=True, help="Use a simulated model: no key, no cost, no change."),
)
reuse_option = click.option(
    "--reuse",
    metavar="RUN",
    shell_complete=lambda *given: complete_run(*given),
    help="Take that run's answers where nothing that they rest on has changed.",
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as JSON even on a terminal."
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print no progress, only what went wrong.")
_OUTPUT = (
    click.option("--detach", is_flag=True, help="Go on in the background, and print the run's id."),
    json_option,
    quiet_option,
    click.option("--events", type=click.Choice(["jsonl"]), help="Print progress as one JSON object a line."),
)


def settings_options(function: F) -> F:
    for option in reversed(_SETTINGS):
        function = option(function)
    return function


def some_settings(*flags: str) -> Callable[[click.Command], click.Command]:
    """Adds these of the settings' options to a command."""

    def add(command: click.Command) -> click.Command:
        every = settings_options(click.Command(None)).params
        command.params += [option for option in reversed(every) if option.opts[0] in flags]
        return command

    return add


def shared_options(function: F) -> F:
    for option in reversed(_OUTPUT):
        function = option(function)
    return settings_options(function)


def carry_out(
    open_attempt: "Callable[[Hooks], Attempt]",
    *,
    detach: bool,
    as_json: bool,
    quiet: bool,
    events: str | None,
) -> int:
    """In the way that the output options ask for. Gives the exit code."""
    if not detach:
        from flowrun.cli.foreground import run_in_foreground

        return run_in_foreground(open_attempt, as_json=as_json, quiet=quiet, events=events)
    if events:
        raise click.UsageError("--events needs a run in the foreground. Leave out --detach")

    from flowrun.run import background

    run = background.detach(open_attempt)
    click.echo(json.dumps(run) if as_json else run)
    if not quiet:
        click.echo(f"Run {run} goes on in the background. For its result: flowrun wait {run}", err=True)
    return 0


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Only the settings that were typed, so that the rest come from the weaker sources."""
    return {
        name: value
        for name, value in flags.items()
        if value is not None and value is not False and value != ()
    }


def as_typed(flags: Mapping[str, Any]) -> list[str]:
    words = []
    for name, value in given(flags).items():
        for one in value if isinstance(value, tuple) else (value,):
            words += ["--" + name.replace("_", "-"), *([] if one is True else [str(one)])]
    return words


def complete_run(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from flowrun.core.folders import state_home
    from flowrun.record.runs import all_runs

    return [name for name in ("last", *(run.id for run in all_runs(state_home()))) if name.startswith(start)]
