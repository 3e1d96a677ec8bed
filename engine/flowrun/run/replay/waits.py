"""Puts the script's waits in terms of calls, since timers and child workflows are not on record."""

from flowrun.script.messages import Requested


class Waits:
    def __init__(self) -> None:
        self._calls: dict[int, int] = {}
        """The call that each request became."""
        self._others: dict[int, list[int]] = {}
        """To wait for a timer or a child's start is to wait for the calls before it."""

    def passed(self, request: Requested) -> None:
        self._others[request.id] = self._in_calls(request.after)

    def made(self, request: Requested, call: int) -> list[int]:
        """Gives the call's `after`."""
        self._calls[request.id] = call
        shared = self._in_calls(request.after)
        after = shared.copy()
        # Thousands of timers or children may follow one barrier. Their later calls refer to this one.
        if len(shared) > 1:
            shared[:] = [-call]
        return after

    def _in_calls(self, requests: list[int]) -> list[int]:
        if len(requests) == 1 and requests[0] not in self._calls and abs(requests[0]) in self._others:
            return self._others[abs(requests[0])]
        calls: set[int] = set()
        for one in requests:
            # A child that threw is both: its failure is a call.
            if one in self._calls:
                calls.add(self._calls[one])
            elif abs(one) in self._others:
                calls.update(self._others[abs(one)])
            elif -one in self._calls:
                calls.add(-self._calls[-one])
        return sorted(calls)
