"""flowrun new"""

import asyncio
import shlex
from pathlib import Path

import click

from flowrun.authoring.scaffold.copying import plan_copy
from flowrun.authoring.scaffold.plan import TEMPLATES, script_path
from flowrun.core.text import count, printable
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.definitions.workflows.syntax import shown_path


@click.command()
@click.argument("name")
@click.option(
    "--from", "original", metavar="WORKFLOW", help="Start from a copy of this workflow and its cases."
)
def command(name: str, original: str | None) -> None:
    """Start a new workflow: a script, its test cases, and type declarations for editors.

    They go in .flowrun/workflows, unless NAME has a / or ends in .js. Nothing is ever overwritten.
    """
    workspace = Path.cwd()
    script = script_path(name, workspace)
    source = (
        TEMPLATES / "starter.js" if original is None else Catalog(workspace).find(original, base=workspace)
    )
    plan = asyncio.run(plan_copy(source, script, workspace))
    written = plan.write()

    own_folder = script.with_suffix("")
    inside = [path for path in written if path.is_relative_to(own_folder)]
    lines = [f"Wrote {shown_path(path)}" for path in written if path not in inside]
    if inside:
        lines.append(f"Wrote {count(len(inside), 'file')} that it needs in {shown_path(own_folder)}/")
    address = shlex.quote(shown_path(script) if name != script.stem else name)
    tested = any(path.parent == script.parent and ".test." in path.name for path in written)
    test = f"flowrun test {address}" if tested else "flowrun test --from last, after a run"
    lines += [*plan.remarks, "", f"Test it:  {test}", f"Try it:   flowrun run {address} --dry-run"]
    click.echo(printable("\n".join(lines)))
