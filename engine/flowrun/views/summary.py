"""What a person needs to know when a run stops."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from flowrun.core.text import count, shorten
from flowrun.record import events as e
from flowrun.record.state import ENDED, CallState, RunState
from flowrun.views import figures, tally
from flowrun.views.plan import plan_lines, why_no_estimate
from flowrun.views.reuse import reuse_note
from flowrun.views.subject import subject_notes
from flowrun.views.terminal import Line, fact, line, mark

_CAUSES_SHOWN = 10


def opening_lines(state: RunState) -> Iterator[Line]:
    created = state.created
    verb = "Resuming run" if len(state.attempts) > 1 else "Run"
    label = " (simulated)" if created.simulated else ""
    yield line((f"{verb} {created.id}", "bold"), (label, "yellow"), ": ", created.workflow)


def summary_lines(state: RunState, result: Any) -> Iterator[Line]:
    yield status_line(state)
    yield from detail_lines(state, result)
    run = state.created.id
    looks = [f"flowrun show {run}", f"flowrun report {run} --open"] if state.status in ENDED else []
    yield fact("Next", "\n".join(filter(None, [*looks, resume_command(state)])), wrap=False)


def trouble_lines(state: RunState) -> Iterator[Line]:
    """Only what went wrong, for `--quiet`."""
    if state.status != "completed" or state.created.simulated or state.failures or state.dropped:
        yield status_line(state)
    if state.status in ("rejected", "unverified"):
        # The word "failed" alone would not tell a verdict from an error.
        yield from _verdict(state)
    yield from _error(state)
    yield from _causes(state, "failed call", tally.failures(state))
    yield from _dropped(state)
    if state.unreached_phases:
        yield fact("Plan", why_no_estimate(state))
    yield from (fact(*note, wrap=False) for note in _displaced(state))
    yield from resume_lines(state)


def status_line(state: RunState) -> Line:
    sign, style = mark(state.status)
    label = " (simulated: a dry run, with invented answers)" if state.created.simulated else ""
    waits = f", and waits for {waits_for(state)}" if waits_for(state) else ""
    return line(
        (f"{sign} Run {state.created.id} {figures.headline(state)}", style), (waits + label, "yellow")
    )


def detail_lines(state: RunState, result: Any) -> Iterator[Line]:
    yield from _verdict(state)
    yield from (fact(*note) for note in subject_notes(result))
    yield fact("Calls", tally.call_counts(state.current))
    yield fact("Spent", spending(state))
    yield from (fact(*note, wrap=note[0] != "Displaced") for note in notes(state))
    yield from _causes(state, "refusal", tally.refusals(state))
    yield from _causes(state, "failed call", tally.failures(state))
    yield from _dropped(state)
    yield from _error(state)
    if state.created.simulated:
        yield from plan_lines(state)


def _verdict(state: RunState) -> Iterator[Line]:
    if verdict := state.verdict:
        word = figures.verdict_word(verdict.outcome)
        yield fact("Verdict", ". ".join(filter(None, (word, verdict.reason))))


def waiting_lines(state: RunState) -> Iterator[Line]:
    for question in state.questions:
        choices = f" [{'/'.join(question.choices)}]" if question.choices else ""
        yield fact("Asks", (question.prompt + choices, "yellow"))
        yield fact("Answer", f"flowrun answer {state.created.id} --question {question.id} TEXT", wrap=False)
    for quota in state.quotas.values():
        yield fact("Waits", (quota_note(quota), "yellow"))


def quota_note(quota: e.QuotaAwaited) -> str:
    return (
        f"{quota.reason}. The next try is at {time.strftime('%b %d %H:%M:%S', time.localtime(quota.until))}"
    )


def waits_for(state: RunState) -> str:
    """In a few words. Empty if it waits for nothing."""
    return " and ".join(["an answer"] * bool(state.questions) + ["quota"] * bool(state.quotas))


def notes(state: RunState) -> Iterator[tuple[str, str]]:
    """What only some runs have to tell, each under a short name."""
    if state.unpriced and not state.created.simulated:
        models = ", ".join(sorted(state.unpriced))
        yield "Prices", f"none for {models}; add them to config.toml under [prices]"
    if len(state.attempts) > 1:
        yield "Resume", _replay_note(state.current)
    if note := reuse_note(state):
        yield "Reused", note
    if state.ended and (stopped := [call for call in state.failures if call.stopped]):
        again = f"flowrun resume {state.created.id} --redo '#{stopped[0].id}'"
        yield (
            "Stopped",
            f"{count(len(stopped), 'call')}. To run {'one' if stopped[1:] else 'it'} again: {again}",
        )
    if mended := [call.results_refused for call in state.current if _was_mended(call)]:
        yield "Results", f"{len(mended):,} accepted only after {count(sum(mended), 'refusal')}"
    if discarded := [call.discarded for call in state.current if call.discarded]:
        files, calls = count(sum(discarded), "file"), count(len(discarded), "call")
        yield "Sandbox", f"writes to {files} in the throwaway layer of {calls} were discarded"
    for tree in state.worktrees.values():
        yield "Worktree", f"kept{f' on branch {tree.branch}' if tree.branch else ''} at {tree.path}"
    yield from _displaced(state)


def _was_mended(call: CallState) -> bool:
    return call.status == "completed" and call.results_refused > 0


def _displaced(state: RunState) -> Iterator[tuple[str, str]]:
    for name, place in state.ended.displaced if state.ended else ():
        yield "Displaced", f"another version of {name} is kept at {place}"


def _replay_note(calls: list[CallState]) -> str:
    """How much of a resume the record served, and why not the rest."""
    reasons = Counter(call.why_live or "it is new" for call in calls if not call.replayed)
    note = f"{count(len(calls) - reasons.total(), 'call')} replayed, {reasons.total():,} live"
    why = "; ".join(f"{number:,} because {reason}" for reason, number in reasons.most_common())
    return f"{note}: {why}" if why else note


def spending(state: RunState) -> str:
    time = figures.duration(figures.run_seconds(state))
    used = f"{figures.run_cost(state)}, {figures.tokens(state.usage)}"
    return f"{used}, {time}" + (f", over {len(state.attempts)} attempts" if state.attempts[1:] else "")


def resume_command(state: RunState) -> str | None:
    if state.ended:
        return state.ended.resume
    return f"flowrun resume {state.created.id}" if state.status == "interrupted" else None


def resume_lines(state: RunState) -> Iterator[Line]:
    if command := resume_command(state):
        yield fact("Next", command, wrap=False)


def _error(state: RunState) -> Iterator[Line]:
    if state.ended and state.ended.error:
        # Not wrapped: an excerpt has a caret under its column.
        yield line("  ", (state.ended.error, mark(state.status)[1]))


def _dropped(state: RunState) -> Iterator[Line]:
    if not (losses := tally.dropped(state)):
        return
    yield line("  ", ("Work that the script dropped:", "red" if state.faults else "yellow"))
    for loss in losses[:_CAUSES_SHOWN]:
        yield line("    ", loss.text, wrap=True)
        yield line("       ", (loss.who, "dim"), wrap=True)
    if rest := sum(len(loss.items) for loss in losses[_CAUSES_SHOWN:]):
        yield line("    ", f"and {rest:,} more: flowrun show {state.created.id} --json")


def _causes(state: RunState, noun: str, causes: list[tally.Cause]) -> Iterator[Line]:
    if not causes:
        return
    heading = count(sum(len(cause.calls) for cause in causes), noun)
    yield line("  ", (f"{heading}:", "yellow" if noun == "refusal" else "red"))
    for cause in causes[:_CAUSES_SHOWN]:
        text = shorten(cause.text, 500)
        if len(cause.calls) == 1:
            yield line("    ", f"{cause.who}: {text}", wrap=True)
        else:
            yield line(f"    {len(cause.calls):,}× ", text, wrap=True)
            yield line("       ", (cause.who, "dim"), wrap=True)
    if rest := sum(len(cause.calls) for cause in causes[_CAUSES_SHOWN:]):
        yield line("    ", f"and {rest:,} more: flowrun show {state.created.id}")
