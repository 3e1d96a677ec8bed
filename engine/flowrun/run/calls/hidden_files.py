"""`flow.hidden`: what the user's rules keep from a run. No command in a sandbox can find that out."""

import asyncio
from typing import Any

from flowrun.policy.policy import Policy
from flowrun.workspace.git import find_repository, git, split_paths

_LISTING = ("ls-files", "-z", "-t", "--cached", "--modified", "--others", "--exclude-standard", "--")
_DIRTY = ("C", "?")


async def hidden_files(pathspecs: list[str], policy: Policy) -> list[dict[str, Any]]:
    root, state = policy.places.root, policy.places.state
    denies = policy.denials.reads or any(grant.kind == "read" for grant in policy.ceiling.denied)
    if not denies or not await find_repository(root):
        return []
    listed = split_paths(await git(root, *_LISTING, *pathspecs))

    def hidden() -> list[dict[str, Any]]:
        dirty = {one[2:] for one in listed if one.startswith(_DIRTY)}
        names = sorted({one[2:] for one in listed})
        return [
            {"path": name, "dirty": name in dirty}
            for name in names
            if policy.hides(root / name) and not (root / name).is_relative_to(state)
        ]

    return await asyncio.to_thread(hidden)
