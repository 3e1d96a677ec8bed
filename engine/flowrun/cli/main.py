"""The `flowrun` command. Each subcommand is imported only when it is used."""

import gc
import importlib
import os
import sys
from typing import Any

import click

from flowrun.core import VERSION
from flowrun.core.errors import FlowrunError, Suspend, UsageError
from flowrun.core.text import did_you_mean, printable
from flowrun.workspace.own_files import remember, streams

COMMANDS = {
    "run": "Run a workflow.",
    "resume": "Go on with a run, paying only for what is not done.",
    "attach": "Watch and steer a live run.",
    "wait": "Wait for a run to end, and give its result.",
    "stop": "Stop a run, or one of its agents.",
    "answer": "Answer a question that a run waits on.",
    "runs": "List the recorded runs.",
    "show": "Show a run, or one of its calls.",
    "report": "Write a run's report as HTML, Markdown, SARIF or for GitHub.",
    "dismiss": "Dismiss a finding of a review.",
    "diff": "Compare two runs.",
    "cost": "Add up what runs have cost.",
    "ui": "Watch and steer all runs in a browser.",
    "rm": "Remove runs.",
    "list": "List the workflows or agent types at hand.",
    "check": "Find a script's faults without running it.",
    "test": "Run a workflow's test cases, with no model.",
    "eval": "Measure how often verdicts are right, on claims whose truth is known.",
    "new": "Start a new workflow.",
    "add": "Install the workflows of a repository or folder.",
    "mcp": "Let a coding agent run workflows, as an MCP server.",
    "hook": "Hold a coding agent back until its change is verified.",
    "worker": "Run the commands of other machines' runs.",
    "doctor": "Check the sandbox, git and the credentials.",
}
_FOLDERS = {
    **dict.fromkeys(("runs", "show", "report", "dismiss", "diff", "cost", "rm"), "flowrun.cli.history"),
    **dict.fromkeys(("list", "check", "test", "eval", "new", "add"), "flowrun.cli.writing"),
}


def _names_a_workflow(word: str) -> bool:
    return not word.startswith("-") and (word.lower().endswith((".js", ".mjs")) or "/" in word or ":" in word)


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        package = _FOLDERS.get(cmd_name, "flowrun.cli")
        command: click.Command = importlib.import_module(f"{package}.{cmd_name}").command
        command.name = cmd_name
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in COMMANDS:
            if _names_a_workflow(args[0]) or self._are_options_of_a_run(ctx, args):
                args = ["run", *args]
            elif not args[0].startswith("-") and not ctx.resilient_parsing:
                hint = did_you_mean(args[0], COMMANDS) or f" To run a workflow by name: flowrun run {args[0]}"
                ctx.fail(printable(f'no command "{args[0]}".{hint}'))
        return super().parse_args(ctx, args)

    def _are_options_of_a_run(self, ctx: click.Context, args: list[str]) -> bool:
        """A command's name may also be a value, as in `--allow mcp`, or a word of the TEXT."""
        if not args[0].startswith("-") or not any(map(_names_a_workflow, args)):
            return False
        run = self.get_command(ctx, "run")
        assert run
        return run.make_context("run", [*args], resilient_parsing=True).params["name"] not in COMMANDS

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except FlowrunError as error:
            click.echo(f"flowrun: {printable(str(error))}", err=True)
            ctx.exit(2 if isinstance(error, UsageError) else 4 if isinstance(error, Suspend) else 1)
        except KeyboardInterrupt:
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(VERSION, prog_name="flowrun")
def cli() -> None:
    """Runs JavaScript workflows of AI agents.

    \b
    `run` may be left out when WORKFLOW ends in .js or .mjs, or has a / or a colon:
      flowrun verify.js "the parser rejects empty input"
    """


def main() -> None:
    # A run keeps most of what it allocates, so frequent collections cost much and find little.
    gc.set_threshold(25_000, 8, 20)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="flowrun")
    except OSError as error:
        click.echo(f"flowrun: {printable(str(error))}", err=True)
        # Python would fail once more, with a traceback, in flushing a full standard output.
        os._exit(1)
    finally:
        remember(streams())
        _leave_quickly(sys.exception())


def _leave_quickly(leaving: BaseException | None) -> None:
    from flowrun.core.importing import is_importing

    if is_importing() and isinstance(leaving, SystemExit) and isinstance(leaving.code, int):
        # Python's tear-down can crash a thread that is in the middle of loading native code.
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(leaving.code)
    # Its last collections would spend a quarter of a short run on the SDK's classes.
    gc.freeze()
