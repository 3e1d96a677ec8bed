"""flowrun mcp"""

from pathlib import Path
from typing import Any

import click

from flowrun.cli.options import given, settings_options, workspace_option
from flowrun.core.errors import UsageError
from flowrun.core.extras import missing_extra


@click.command()
@workspace_option
@settings_options
def command(*, workspace: Path, **flags: Any) -> None:
    """Let a coding agent run workflows, as an MCP server on standard input and output.

    The options are the most that its runs may do. The caps hold for all of them together.
    """
    if problem := missing_extra("mcp", "mcp"):
        raise UsageError(problem)

    from flowrun.definitions.settings import load_settings
    from flowrun.serve.mcp.runs import ServedRuns
    from flowrun.serve.mcp.server import build_server

    build_server(ServedRuns(workspace, load_settings(workspace, given(flags)))).run()
