"""flowrun hook"""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

import click

from flowrun.cli.options import given, settings_options
from flowrun.core.errors import FlowrunError, UsageError
from flowrun.serve.hook.check import HookCheck
from flowrun.serve.hook.gate import StopGate, trouble
from flowrun.serve.hook.protocol import HookEvent, Ruling, read_event

_START, _STOP = "sessionstart", "stop"


def _event() -> HookEvent:
    event = read_event(b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read())
    if event.hook_event_name.lower() not in (_START, _STOP):
        # Not a UsageError, whose exit code would block the person's prompt or the agent's tool.
        raise FlowrunError(f"this hook is for SessionStart and Stop, and not for {event.hook_event_name}")
    return event


def _fail(event: HookEvent, error: Exception) -> Ruling:
    if event.hook_event_name.lower() == _START:
        raise FlowrunError(f"the hook could not note the start of the session: {error}")
    return trouble(event, error)


class _Hook(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Exit code 2 would hold the agent back without end, for a slip that only the person can mend."""
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as slip:
            try:
                event = _event()
            except UsageError:
                raise slip from None
            click.echo(json.dumps(event.reply(_fail(event, UsageError(slip.format_message())))))
            ctx.exit(0)


@click.command(cls=_Hook)
@click.argument("name", metavar="[WORKFLOW]", default="flowrun:verify")
@click.argument("text", nargs=-1)
@click.option("--args", "json_args", metavar="JSON|@FILE", help="The script's args, as JSON.")
@click.option("-a", "pairs", multiple=True, metavar="KEY=VALUE", help="One property of args.")
@click.option(
    "--rounds",
    # Claude Code ignores the ninth block in a row, and giving up takes one.
    type=click.IntRange(1, 7),
    default=3,
    metavar="N",
    help="How often to send the agent back (default: 3).",
)
@click.option(
    "--timeout",
    type=click.IntRange(min=0),
    default=540,
    metavar="SECONDS",
    help="How long one round waits for the run (default: 540). Keep it under the agent's own limit.",
)
@click.option(
    "-C",
    "workspace",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    metavar="DIR",
    help="The workspace (default: where the agent's session began).",
)
@settings_options
def command(
    *,
    name: str,
    text: tuple[str, ...],
    json_args: str | None,
    pairs: tuple[str, ...],
    rounds: int,
    timeout: int,
    workspace: Path | None,
    **flags: Any,
) -> None:
    """Hold a coding agent back until its change is verified.

    Set it up as a SessionStart and a Stop hook of Claude Code, Codex or Cursor. WORKFLOW (default:
    flowrun:verify) and TEXT are as for `run`.
    """
    event = _event()
    check = HookCheck(name=name, text=text, json_args=json_args, pairs=pairs, flags=given(flags))
    deadline = time.monotonic() + timeout
    gate = StopGate(event=event, check=check, workspace=workspace, rounds=rounds, deadline=deadline)
    try:
        ruling = asyncio.run(gate.begin() if event.hook_event_name.lower() == _START else gate.stop())
    except Exception as error:
        # A hook that crashes lets the agent go.
        ruling = _fail(event, error)
    click.echo(json.dumps(event.reply(ruling)))
