"""flowrun add"""

import asyncio

import click

from flowrun.authoring.collection import install
from flowrun.authoring.collection.summary import summary
from flowrun.core.errors import FlowrunError, UsageError
from flowrun.core.text import printable


@click.command()
@click.argument("source")
@click.option(
    "--name", metavar="NAME", help="The prefix of its workflows. Default: the plugin's or source's name."
)
@click.option("--update", is_flag=True, help="Replace an installed collection. SOURCE may be its name.")
@click.option("--remove", is_flag=True, help="Remove the collection that SOURCE names.")
def command(*, source: str, name: str | None, update: bool, remove: bool) -> None:
    """Install published workflows and agent files, to be named as NAME:WORKFLOW and NAME:AGENT.

    SOURCE is a git URL, a folder or one file, then optionally #REF, #REF:PATH or #:PATH. The copy is pinned
    to a commit, and nothing in it is run.
    """
    if remove and (update or name is not None):
        raise UsageError("--remove goes with neither --update nor --name. Use: flowrun add --remove NAME")
    try:
        if remove:
            click.echo(printable(f"Removed {asyncio.run(install.remove(source))}"))
        else:
            click.echo(summary(*asyncio.run(install.add(source, name=name, update=update))))
    except OSError as error:
        raise FlowrunError(f"cannot change the collections: {error.filename}: {error.strerror}") from None
