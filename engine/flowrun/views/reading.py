"""Finds the run and the call that a person names."""

from collections.abc import Iterator
from contextlib import contextmanager

from flowrun.core.errors import UsageError
from flowrun.core.text import did_you_mean
from flowrun.record.runs import RunFiles
from flowrun.record.state import CallState, RunState
from flowrun.record.store import Record
from flowrun.views.document import RunDocument


@contextmanager
def open_run(files: RunFiles) -> Iterator[RunDocument]:
    with Record(files.record) as record:
        yield RunDocument(record, files.read(record))


def find_call(state: RunState, name: str) -> CallState:
    """`name` is a call's number or its label."""
    run = state.created.id
    for call in state.calls.values():
        if name.removeprefix("#") == str(call.id):
            return call
    # The latest attempt's calls come first, since a call that ran again left one of the same label behind.
    found = (
        [call for call in state.current if call.label == name]
        or [call for call in state.calls.values() if call.label == name]
        or [call for call in state.current if call.label.casefold() == name.casefold()]
    )
    if len(found) > 1:
        numbers = ", ".join(str(call.id) for call in found[:10]) + (", …" if len(found) > 10 else "")
        example = f"flowrun show {run} {found[0].id}"
        raise UsageError(f'{len(found):,} calls are labelled "{name}": {numbers}. Name one: {example}')
    if not found:
        near = did_you_mean(name, (call.label for call in state.current))
        raise UsageError(f'run {run} has no call "{name}".{near} See its calls: flowrun show {run}')
    return found[0]
