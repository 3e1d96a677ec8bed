"""flowrun eval"""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from flowrun.cli.options import given, json_option, quiet_option, some_settings

if TYPE_CHECKING:
    from flowrun.authoring.eval.planning import WantedSetUp


@some_settings("--model", "--via")
@click.command(add_help_option=False)
@click.argument("workflow", required=False)
@click.option("-a", "pairs", multiple=True)
def _setup(**_: Any) -> None:
    """What one --setup may hold."""


@some_settings(
    "--model", "--via", "--concurrency", "--max-cost", "--max-agents", "--wait-for-quota", "--dry-run"
)
@click.command()
@click.argument("suite", required=False)
@click.option(
    "--setup",
    "setups",
    multiple=True,
    metavar="WORDS",
    help="One way to judge: a workflow (default: verify.js), -a, --model and --via. Repeat it to compare.",
)
@click.option(
    "-a", "pairs", multiple=True, metavar="KEY=VALUE", help="One property of args, for every set-up."
)
@json_option
@quiet_option
@click.pass_context
def command(
    ctx: click.Context,
    /,
    *,
    suite: str | None,
    setups: tuple[str, ...],
    pairs: tuple[str, ...],
    as_json: bool,
    quiet: bool,
    **flags: Any,
) -> None:
    """Measure how often verdicts are right, on claims whose truth is known.

    SUITE is a file of JSON Lines, each with a workspace, a claim and its truth, or the name of a bundled
    suite. Agents cannot see the truth. The caps hold for the whole evaluation.
    """
    import asyncio

    from flowrun.authoring.eval.planning import plan_evaluation
    from flowrun.authoring.eval.suite import bundled_suites
    from flowrun.cli.writing.evaluations import carry_on

    if suite is None:
        ctx.fail(f"name a SUITE: {', '.join(['a file of JSON Lines', *bundled_suites()])}")
    wanted = [_wanted(words, pairs, given(flags)) for words in setups or ("",)]
    evaluation = asyncio.run(plan_evaluation(suite, wanted))
    ctx.exit(carry_on(evaluation, {}, as_json=as_json, quiet=quiet))


def _wanted(words: str, pairs: Sequence[str], flags: dict[str, Any]) -> "WantedSetUp":
    from flowrun.authoring.eval.planning import WantedSetUp
    from flowrun.core.errors import UsageError

    try:
        own = _setup.make_context("--setup", shlex.split(words)).params
    except (click.UsageError, ValueError) as error:
        cause = error.format_message() if isinstance(error, click.UsageError) else str(error)
        raise UsageError(
            f'--setup "{words}": {cause.rstrip(".")}. It takes one workflow, -a, --model and --via'
        ) from None
    # Given twice, a list would grow. The set-up's own value takes the place of the shared one.
    keys = {pair.partition("=")[0] for pair in own["pairs"]}
    shared = [pair for pair in pairs if pair.partition("=")[0] not in keys]
    return WantedSetUp(
        name=words.strip() or "verify.js",
        workflow=own["workflow"],
        pairs=[*shared, *own["pairs"]],
        flags=flags | given({"model": (*flags.get("model", ()), *own["model"]), "via": own["via"]}),
        own_models=own["model"],
    )
