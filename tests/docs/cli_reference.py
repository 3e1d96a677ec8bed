"""Writes docs/reference/running/cli.md from the commands' own help."""

import click

from flowrun.cli.main import COMMANDS, cli
from tests.harness import ROOT

PAGE = ROOT / "docs/reference/running/cli.md"
HEAD = """# Command reference

To look up a command's options, find it below or ask the command itself:

```sh
flowrun resume --help
```

This page is generated from that help. Standard output carries a command's result and nothing else, and
progress goes to standard error. See also [exit codes](exit-codes.md) and [settings](settings.md).
"""


def reference():
    top = click.Context(cli, info_name="flowrun", terminal_width=100, **cli.context_settings)
    parts = [HEAD, f"```text\n{top.get_help()}\n```\n"]
    for name in COMMANDS:
        context = click.Context(cli.get_command(top, name), info_name=name, parent=top)
        parts.append(f"## {name}\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(reference())
