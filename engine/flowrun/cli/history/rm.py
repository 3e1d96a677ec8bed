"""`flowrun rm`: removes runs, by name or by age."""

from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

import click

from flowrun.cli.history.filters import Age
from flowrun.cli.options import complete_run
from flowrun.core.errors import FlowrunError, UsageError
from flowrun.core.folders import state_home
from flowrun.core.text import count, printable

if TYPE_CHECKING:
    from flowrun.authoring.eval.store import Evaluation


@click.command()
@click.argument("runs", metavar="[RUN]...", nargs=-1, shell_complete=complete_run)
@click.option(
    "--older-than",
    type=Age(),
    metavar="AGE",
    help="Remove every run that has been idle for 12h, 30d or 2w, or since before a date.",
)
@click.option("--force", is_flag=True, help="Also discard worktrees that hold changes, and displaced files.")
def command(*, runs: tuple[str, ...], older_than: float | None, force: bool) -> None:
    """Remove runs, with their temp folders and worktrees.

    What they cost stays in `flowrun cost`. --older-than keeps live runs, worktrees with changes and displaced
    files. What agents left in /tmp goes, even a file that they moved there.
    """
    if bool(runs) == (older_than is not None):
        raise click.UsageError("name the runs or give --older-than" + ", but not both" * bool(runs))
    if older_than is None:
        _remove_named(runs, force=force)
    elif force:
        raise click.UsageError("--force can lose work, so it needs runs by name. Leave it out")
    else:
        click.get_current_context().exit(_remove_old(older_than))


def _say(text: str) -> None:
    click.echo(printable(text), err=True)


def _remove_named(runs: tuple[str, ...], *, force: bool) -> None:
    import asyncio

    from flowrun.cli.last import named_evaluation, named_run
    from flowrun.run.removal import remove_run

    evaluations = {name: one for name in runs if (one := named_evaluation(name))}
    found = [named_run(name) for name in runs if name not in evaluations]
    for files in {files.id: files for files in found}.values():
        asyncio.run(remove_run(files, force=force, warn=_say))
        _say(f"removed run {files.id}")
    for evaluation in {one.id: one for one in evaluations.values()}.values():
        from flowrun.authoring.eval.planning import remove_evaluation

        asyncio.run(remove_evaluation(evaluation, force=force, warn=_say))
        _say(f"removed {evaluation.id} and its runs")


def _remove_old(before: float) -> int:
    """Gives the exit code. One run that must stay, or cannot be removed, does not hold up the others."""
    import asyncio

    from flowrun.authoring.eval.planning import remove_evaluation
    from flowrun.authoring.eval.store import Evaluation
    from flowrun.record.runs import last_active, stored_runs
    from flowrun.run.removal import remove_old_run
    from flowrun.views.figures import size

    removed = freed = kept = code = 0
    old = {files.id: files for files in stored_runs(state_home()) if last_active(files) < before}
    with ExitStack() as locks:
        for evaluation in Evaluation.all(state_home()):
            own = [files.id for _, files in evaluation.runs() if files.id in old]
            # Without some of its runs it would give other figures, and a resume would pay for them again.
            if own and not _holds_old(locks, evaluation, before):
                old = {id: files for id, files in old.items() if id not in own}
                kept += len(own)
                _say(f"kept {count(len(own), 'run')} of {evaluation.id}, which has been at work since")
        for _, files in sorted(old.items()):
            taken = files.size()
            try:
                if asyncio.run(remove_old_run(files, before, warn=_say)):
                    removed, freed = removed + 1, freed + taken
                    _say(f"removed run {files.id}")
            except (FlowrunError, OSError) as error:
                kept, code = kept + 1, code if isinstance(error, UsageError) else 1
                _say(f"kept run {files.id}: {str(error).removeprefix(f'run {files.id} ')}")
    for evaluation in Evaluation.all(state_home()):
        if evaluation.began_at < before and not any(files.record.exists() for _, files in evaluation.runs()):
            with suppress(UsageError):
                asyncio.run(remove_evaluation(evaluation, force=False, warn=_say))
                _say(f"removed {evaluation.id}")
    outcome = f"Removed {count(removed, 'run')} ({size(freed)})" + f" and kept {kept:,}" * bool(kept)
    _say(f"{outcome}." if removed or kept else "No run is that old.")
    return code


def _holds_old(locks: ExitStack, evaluation: "Evaluation", before: float) -> bool:
    """Whether all of it is that old. If so, nobody can resume it until `locks` is closed."""
    if evaluation.active_at >= before:
        return False
    try:
        locks.enter_context(evaluation.owned())
    except UsageError:
        return False
    return True
