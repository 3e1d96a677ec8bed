"""Which calls can go to a worker, and what it is told of their policy."""

import os
from dataclasses import replace

from flowrun.core.disk import status_of
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.remote.wire import SEARCH_PATHS, TRAVELLING, CallTerms
from flowrun.policy.grants import CHANGING, USER_ONLY, Grant
from flowrun.policy.policy import Policy
from flowrun.sandbox.base import TEMP

_MOST_FILES = 2000
_MOST_BYTES = 32 << 20


def needs_this_machine(policy: Policy) -> bool:
    """Also if it could only ask for a grant, since the answer decides what becomes of a command's changes."""
    places = policy.places
    if any(Grant.parse(text).kind in (*CHANGING, *USER_ONLY) for text in policy.grants()):
        return True
    opened = (*places.open, places.root)
    return policy.lists.asks_for("Screenshot") or not all(
        any(map(root.is_relative_to, opened)) for root in policy.readable_roots()
    )


async def why_not_sent(policy: Policy, shared: SharedFiles) -> str | None:
    """A script that is saved among a person's other files must not take them all along."""
    places = policy.places
    if places.home.is_relative_to(places.workspace) or places.workspace == TEMP:
        return f"the workspace is all of {places.workspace}"
    for folder in places.readable:
        if not folder.is_relative_to(places.workspace):
            files = (await shared.walk(policy, str(folder), None, {})).files
            sizes = (status.st_size for one in files if (status := status_of(one)))
            if len(files) > _MOST_FILES or sum(sizes) > _MOST_BYTES:
                return (
                    f"they may read {folder}, which has over {_MOST_FILES:,} files or "
                    f"{_MOST_BYTES >> 20} MiB. Give the workflow or the skill a folder of its own"
                )
    return None


async def terms_of(policy: Policy, shared: SharedFiles) -> CallTerms:
    ceiling, places = policy.ceiling, policy.places
    if await shared.repository(policy) is None:
        places = replace(places, checkout=None)
    variables = {name: os.environ[name] for name in TRAVELLING if name in os.environ}
    for name in SEARCH_PATHS:
        listed = os.environ.get(name, "").split(os.pathsep)
        inside = [one for one in listed if one and (places.workspace / one).is_relative_to(places.open[0])]
        variables |= {name: os.pathsep.join(inside)} if inside else {}
    return CallTerms(
        places=places,
        narrowing=policy.narrowing,
        read_only=ceiling.read_only,
        deny=[
            *map(str, ceiling.denied),
            *(kind for kind in CHANGING if ceiling.decide(Grant(kind)) == "deny"),
        ],
        rules=list(policy.denials.lists),
        variables=variables,
    )
