"""Keeps the shell's git working where a tracked file is hidden, and from printing what that file holds."""

import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path

from flowrun.core.disk import mark_of, status_of
from flowrun.core.errors import Refused
from flowrun.environment.layer import Layer
from flowrun.policy.anchored import AnchoredRule
from flowrun.policy.patterns import escaped, expand_braces
from flowrun.policy.policy import Policy
from flowrun.policy.programs import may_run
from flowrun.sandbox.base import Spec
from flowrun.workspace.git import git, join_paths, split_paths

_HIDE, _SHOW = "-diff flowrun-hidden", "!diff !flowrun-hidden"
"""To git such a file is binary, so no diff, log or grep quotes it. Workflows select it by the other name."""
_REVISION_PATH = re.compile(r"[^:]*:(?:\d:)?([\w.].*)")

RunGit = Callable[[list[str], bytes], Awaitable[object]]


def mark_hidden(policy: Policy, spec: Spec) -> None:
    """Adds to the attributes of a home that was just furnished. Rules reach deleted files too. Slow."""
    top = escaped(str(policy.places.seen(policy.places.checkout or policy.places.workspace)))
    lines = [
        (pattern, attributes)
        for rule in policy.denials.reads
        for one, attributes in ((rule, _HIDE), *((spared, _SHOW) for spared in rule.spared))
        for pattern in _from(top, one)
    ]
    lines += [(f"/{escaped(name)}", _HIDE) for name in spec.masked]
    if lines:
        with (spec.home / ".config/git/attributes").open("ab") as file:
            for pattern, attributes in lines:
                for form in (pattern, f"{pattern.rstrip('/')}/**"):
                    file.write(os.fsencode(f"\n{json.dumps(form, ensure_ascii=False)} {attributes}"))


def _from(top: str, rule: AnchoredRule) -> Iterator[str]:
    for pattern in (one for braced in rule.patterns for one in expand_braces(braced)):
        above, floats, rest = pattern.partition("/**/")
        if pattern.startswith(f"{top}/"):
            yield pattern.removeprefix(top)
        elif floats and top.startswith(f"{above}/"):
            yield f"**/{rest}"


def check_revisions(policy: Policy, command: str) -> None:
    """Refuses `git show HEAD:FILE`, which is what an agent tries next once it cannot read the file."""
    places = policy.places
    for words in may_run(command, "git") if policy.denials.reads else ():
        for word in words if {"show", "cat-file"}.intersection(words) else ():
            if found := _REVISION_PATH.fullmatch(re.sub("[\"'`)]", "", word)):
                start = places.workspace if found[1].startswith(("./", "../")) else places.checkout
                path = places.seen(Path(os.path.normpath(f"{start}/{found[1]}")))
                if cause := policy.denials.why_unread(path):
                    raise Refused(f"cannot read {found[1]} from git: {cause}")


@contextlib.asynccontextmanager
async def taken_as_unchanged(command: str, spec: Spec, layer: Layer, run_git: RunGit) -> AsyncIterator[None]:
    """Otherwise `git diff` fails at a hidden file, and prints a hidden folder as deleted.

    The marks are in the layer's index for one command. One that stays keeps that index from landing.
    """
    if spec.repository is None or not spec.masked or not may_run(command, "git"):
        yield
        return
    index, masked = spec.repository.git_dir / "index", tuple(f"{name}/" for name in spec.masked)
    listed = split_paths(await git(spec.repository.top, "ls-files", "-t", "-z", check=False))
    # The user's own marks stay as they are.
    names = join_paths([one[2:] for one in listed if one[0] == "H" and f"{one[2:]}/".startswith(masked)])
    update = ["git", "-C", str(spec.repository.top), "update-index", "-z"]
    was_real = index not in layer.pending
    await run_git([*update, "--skip-worktree", "--stdin"], names)
    marked = mark_of(status_of(layer.locate(index) or index))
    yield
    if was_real and mark_of(status_of(layer.locate(index) or index)) == marked:
        layer.forget(index, None)
    else:
        await run_git([*update, "--no-skip-worktree", "--stdin"], names)
