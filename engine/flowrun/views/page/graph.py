"""Which calls led to which, in the latest attempt."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from flowrun.record.state import CallState
from flowrun.views.document import RunDocument

_Waits = dict[int, frozenset[int]]
"""For each call, the calls that the script had waited for when it made it."""
_MOST_WAITS = 300_000
"""Some scripts' waits grow with the square of their calls, and no browser could draw them all."""


def graph_data(document: RunDocument) -> dict[str, Any]:
    """The calls that came after the same others share a link, so a barrier of thousands stays small."""
    calls = document.state.current
    inferred = any(call.after is None for call in calls)
    waits, thinned = (_from_ticks(document), False) if inferred else _as_recorded(calls)
    links = defaultdict(list)
    for call, after in waits.items():
        links[after].append(call)
    return {
        "links": [{"after": sorted(after), "calls": made} for after, made in links.items() if after],
        "inferred": inferred,
        "thinned": thinned,
    }


def _as_recorded(calls: list[CallState]) -> tuple[_Waits, bool]:
    """Also tells whether it ran out of room. From then on, one call stands for a group that comes again."""
    waits: _Waits = {}
    room = _MOST_WAITS
    for call in calls:
        parts = [waits[-one] if one < 0 else frozenset([one]) for one in call.after or ()]
        if len(parts) == 1:
            waits[call.id] = parts[0]
            continue
        room -= sum(map(len, parts))
        after = frozenset(one for part in parts for one in islice(part, 1 if room < 0 else None))
        # A loop around Promise.race() has waited for all that ever finished. Most led to later ones.
        waits[call.id] = after.difference(*(after & earlier for earlier in {waits[one] for one in after}))
    return waits, room < 0


def _from_ticks(document: RunDocument) -> _Waits:
    """flowrun 0.1.0 recorded only which results had just arrived when the script made a call."""
    waits: _Waits = {}
    siblings: dict[int, list[int]] = {}
    under_way: set[int] = set()
    unused: set[int] = set()
    depths: dict[int, int] = {}
    # The places in the script that were seen to go on with one item while others were under way.
    stages: set[tuple[int, str]] = set()
    for arrived, made in _ticks(document):
        ids = [call.id for call in arrived]
        under_way.difference_update(ids)
        unused.update(ids)
        depth = max((depths[one] + 1 for one in ids), default=0)
        depths |= {call.id: depth for call in made}
        steps = {(depth, call.where) for call in made}
        stages |= steps if under_way else set()
        if not under_way and not steps & stages:
            sources, stages = [unused.copy()], set()
        elif ids and len(made) % len(ids) == 0:
            # The script acts on a tick's results one by one. Each may be the last of a barrier of its own.
            sources = [set(siblings[one]) if unused.issuperset(siblings[one]) else {one} for one in ids]
        else:
            sources = [set(ids)]
        share = len(made) // len(sources)
        for index, source in enumerate(sources if made else ()):
            group = [call.id for call in made[index * share : (index + 1) * share]]
            waits |= dict.fromkeys(group, frozenset(source))
            siblings |= dict.fromkeys(group, group)
            under_way.update(group)
            unused -= source
    return waits


def _ticks(document: RunDocument) -> Iterator[tuple[list[CallState], list[CallState]]]:
    """The calls that settled in each tick, and those that the script then made."""
    state = document.state
    by_key = {call.key: call for call in state.current}
    to_come = state.current[::-1]
    ticks = [tick for tick in document.ticks() if tick.seq <= state.seq]
    for tick, until in zip(ticks, [*(later.seq for later in ticks[1:]), state.seq + 1], strict=True):
        made = []
        while to_come and to_come[-1].taken_seq < until:
            made.append(to_come.pop())
        yield [by_key[key] for key in tick.keys if key in by_key and by_key[key].taken_seq < tick.seq], made
