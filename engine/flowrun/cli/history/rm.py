"""flowrun rm"""

import click

from flowrun.cli.options import complete_run


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, shell_complete=complete_run)
@click.option("--force", is_flag=True, help="Also discard worktrees that hold changes, and displaced files.")
def command(runs: tuple[str, ...], force: bool) -> None:
    """Remove runs, with their temp folders and worktrees."""
    import asyncio

    from flowrun.cli.last import named_run
    from flowrun.run.removal import remove_run

    found = [named_run(name) for name in runs]
    for files in {files.id: files for files in found}.values():
        asyncio.run(remove_run(files, force=force))
        click.echo(f"removed run {files.id}", err=True)
