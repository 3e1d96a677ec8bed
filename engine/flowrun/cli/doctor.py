"""flowrun doctor"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from flowrun.core.errors import FlowrunError
from flowrun.core.extras import missing_extra
from flowrun.core.folders import state_home
from flowrun.core.text import printable

_Row = tuple[bool, str, str]
"""Whether it is in order, what was checked, and what was found."""

_OLDEST_GIT = (2, 31)
_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth", "mcp": "mcp"}


@click.command()
def command() -> None:
    """Try the sandbox, and check git, the credentials and the extras.

    Makes no request to any model. Exits with 1 if agents can have no shell.
    """
    sandboxes = _sandboxes()
    for fine, subject, found in (*sandboxes, _git(), *_credentials(), *_extras()):
        click.echo(printable(f"{'ok' if fine else 'no':4}{subject:13}{found}"))
    if not any(fine for fine, _, _ in sandboxes):
        sys.exit(1)


def _sandboxes() -> list[_Row]:
    import asyncio

    from flowrun.core.errors import SandboxError
    from flowrun.sandbox.choice import candidates, no_shell, remedy, try_out

    try:
        names = candidates(Path.cwd())
    except SandboxError as error:
        return [(False, "sandbox", str(error))]
    failures: dict[str, str] = {}
    findings: list[_Row] = []
    for name in names:
        try:
            asyncio.run(try_out(name, state_home()))
        except SandboxError as error:
            failures[name] = str(error)
            findings.append((False, "sandbox", f"{name}: {error}"))
        else:
            role = "is the fallback" if any(fine for fine, _, _ in findings) else "will be used"
            if cause := failures.get("bubblewrap"):
                role += f". It is slower than bubblewrap. To get that, {remedy('bubblewrap', cause)}"
            findings.append((True, "sandbox", f"{name} confined a trial command, and {role}"))
    return findings if len(failures) < len(names) else [(False, "sandbox", no_shell(failures))]


def _git() -> _Row:
    advice = "Worktrees, commits and `flowrun add` need git {}.{} or later".format(*_OLDEST_GIT)
    if not shutil.which("git"):
        return False, "git", f"not on PATH. {advice}"
    said = subprocess.run(["git", "--version"], capture_output=True, text=True, check=False).stdout.strip()
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < _OLDEST_GIT:
        return False, "git", f"{said or 'it does not run'}. {advice}"
    return True, "git", said


def _credentials() -> Iterator[_Row]:
    from flowrun.definitions.providers import Provider
    from flowrun.definitions.settings import load_settings
    from flowrun.models.providers.endpoint import Endpoint
    from flowrun.models.ways import open_ways

    try:
        providers = load_settings(Path.cwd(), {}).providers
    except FlowrunError as error:
        yield False, "settings", str(error)
        providers = {}
    for name, provider in {"anthropic": Provider(), **providers}.items():
        try:
            endpoint = Endpoint.of(name, provider)
        except FlowrunError as error:
            yield False, "credentials", str(error)
            continue
        if endpoint.key:
            yield True, "credentials", f"{name}: {endpoint.key_variable} is set (not tried)"
        elif name == "anthropic" and os.environ.get("ANTHROPIC_AUTH_TOKEN"):
            yield True, "credentials", f"{name}: ANTHROPIC_AUTH_TOKEN is set (not tried)"
        elif endpoint.key_variable and endpoint.type != "bedrock":
            profile = ", unless the SDK has a profile of yours" if name == "anthropic" else ""
            yield (
                False,
                "credentials",
                f"{name}: {endpoint.key_variable} is not set. Its models need it{profile}",
            )
            if name == "anthropic":
                yield from ((True, "instead", way) for way in open_ways())
        else:
            yield True, "credentials", f"{name}: no key is named; it needs none, or its SDK finds its own"


def _extras() -> Iterator[_Row]:
    from flowrun.tools.browser.screenshot import missing

    for extra, module in _EXTRAS.items():
        lack = missing_extra(extra, module)
        yield not lack, extra, f"optional: {lack}" if lack else "installed"
    lack = missing()
    yield not lack, "screenshot", f"optional: {lack}" if lack else "installed, with a browser"
