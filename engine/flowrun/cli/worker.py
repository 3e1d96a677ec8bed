"""flowrun worker"""

import os
from pathlib import Path

import click

from flowrun.cli.options import given, store_option, temporal_option


@click.command()
@temporal_option
@store_option
@click.option(
    "--setup", metavar="COMMAND", help="Installs the project's packages, and again when its files change."
)
@click.option(
    "--allow", multiple=True, metavar="GRANT", help="For the set-up command alone: env=NAME or read=PATH."
)
@click.option(
    "--concurrency", type=click.IntRange(min=1), metavar="N", help="Commands at once (default: the cores)."
)
def command(
    *,
    temporal: str | None,
    store: str | None,
    setup: str | None,
    allow: tuple[str, ...],
    concurrency: int | None,
) -> None:
    """Run the commands of other machines' runs.

    It serves every run that names the same server and store. On SIGTERM it takes no new calls, and ends
    when its own have.
    """
    import asyncio

    from flowrun.core.text import printable
    from flowrun.definitions.settings import load_settings
    from flowrun.policy.grants import Grant

    settings = load_settings(Path.cwd(), given({"temporal": temporal, "store": store, "no_project": True}))
    if not settings.has_workers():
        raise click.UsageError("name the server and the store: --temporal HOST:PORT --store URL")
    grants = [Grant.parse(text).located(Path.cwd()) for text in allow]
    if any(grant.kind not in ("env", "read") or not setup for grant in grants):
        raise click.UsageError("--allow takes env=NAME or read=PATH, and is for the command of --setup")

    from flowrun.environment.remote.worker.serving import serve

    def tell(text: str) -> None:
        click.echo(f"flowrun worker: {printable(text)}", err=True)

    cores = concurrency or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1)
    asyncio.run(serve(settings, cores=cores, setup=setup, allow=list(map(str, grants)), tell=tell))
