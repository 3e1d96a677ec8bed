"""What `flowrun diff` prints for a person."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any

from flowrun.core.text import shorten
from flowrun.views import figures
from flowrun.views.backing import as_text
from flowrun.views.history.comparison import path_of, title_of
from flowrun.views.history.differences import patch
from flowrun.views.history.table import Column, table
from flowrun.views.terminal import Line, Span, Style, json_text, line

_Facts = dict[str, Any]
_MOST_LINES = 60
_SIGNS: dict[str, Span] = {"added": ("+ ", "green"), "removed": ("- ", "red"), "changed": ("~ ", "yellow")}
_STYLES: dict[str, Style] = {"+": "green", "-": "red", "@": "cyan"}


def comparison_lines(facts: _Facts, width: int) -> Iterator[Line]:
    runs = facts["before"], facts["after"]
    yield from _overview(*runs, width)
    for run in runs:
        if run["simulated"]:
            yield line((f"Run {run['id']} is simulated: a dry run invented its answers.", "yellow"))
        if run["error"]:
            yield line((f"Run {run['id']}: {shorten(run['error'], 300)}", "red"), wrap=True)
    yield from _section("Args", _values(facts["args"], width))
    yield from _section("Script", _patch(facts["script"], "  "))
    yield from _section("Calls", _calls(facts["calls"]), _counts(facts["calls"]))
    if (findings := facts["findings"]) is not None:
        yield from _section("Findings", _findings(findings), _counts(findings))
    title = "Result" if findings is None else "The rest of the result"
    lacking = " and ".join(f"run {run['id']}" for run in runs if not run["has_result"])
    yield from _section(title, _values(facts["result"], width), lacking and f"{lacking} gave none")


def _overview(before: _Facts, after: _Facts, width: int) -> list[Line]:
    def subject(key: str, size: int) -> Callable[[_Facts], str]:
        return lambda run: run["subject"][key][:size] if run["subject"] else ""

    parts: dict[str, Callable[[_Facts], str]] = {
        "Workflow": lambda run: run["name"],
        "Project": lambda run: run["workspace"].rpartition("/")[2],
        "Subject": subject("name", 200),
        "Commit": subject("commit", 12),
        "With": lambda run: "uncommitted work" if run["subject"] and run["subject"]["dirty"] else "",
        "Base": subject("base", 12),
        "Started": lambda run: f"{datetime.fromisoformat(run['started_at']).astimezone():%Y-%m-%d %H:%M}",
        "Status": lambda run: run["status"],
        "Verdict": lambda run: figures.verdict_word(run["verdict"]["outcome"]) if run["verdict"] else "",
        "Agents": lambda run: f"{run['agents']:,}",
        "Cost": lambda run: (
            "simulated" if run["simulated"] else figures.labelled(run["cost"], list_prices=run["list_prices"])
        ),
        "Time": lambda run: figures.duration(run["total_seconds"]),
    }
    more = {"Time": _signed(after["total_seconds"] - before["total_seconds"], figures.duration)}
    if all(run["cost"] is not None and not run["simulated"] for run in (before, after)):
        more["Cost"] = _signed(after["cost"] - before["cost"], figures.money)
    rows: list[list[str | Span]] = []
    for name, part in parts.items():
        if any(pair := (part(before), part(after))):
            style: Style = "" if pair[0] == pair[1] else "bold"
            change = more.get(name, "") if style else ""
            rows.append([(name, "dim"), *((text or "none", style) for text in pair), (change, "dim")])
    sides = [Column(run["id"], gives_way="end") for run in (before, after)]
    return table([Column(""), *sides, Column("")], rows, width)


def _signed(number: float, worded: Callable[[float], str]) -> str:
    return ("-" if number < 0 else "+") + worded(abs(number))


def _section(title: str, lines: Iterable[Line], note: str = "") -> Iterator[Line]:
    rest = iter(lines)
    shown = list(islice(rest, _MOST_LINES))
    yield from (line(), line((title, "bold"), "  ", (note or ("" if shown else "the same"), "dim")), *shown)
    if left := sum(1 for _ in rest):
        yield line((f"  and {left:,} more lines. For all of it, add --json", "dim"))


def _counts(pairs: list[_Facts]) -> str:
    found = Counter(pair["change"] for pair in pairs)
    counts = [f"{found[change]:,} {change}" for change in (*_SIGNS, "same") if found[change]]
    return ", ".join(counts).replace("same", "the same") or "none"


def _patch(rows: list[str], indent: str) -> Iterator[Line]:
    return (
        line(indent, (row if len(row) <= 300 else row[:299] + "…", _STYLES.get(row[0], "dim")))
        for row in rows
    )


def _values(changes: list[_Facts], width: int) -> Iterator[Line]:
    for change in changes:
        old, new = change.get("before"), change.get("after")
        if change["path"] != ".":
            yield line("  ", (shorten(change["path"], width - 2), "cyan"))
        if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
            yield from _patch(patch(old, new), "    ")
            continue
        texts = {
            sign: json_text(change[side])
            for sign, side in (("-", "before"), ("+", "after"))
            if side in change
        }
        # Long values are cut so that the place where they part is in sight.
        parting = next(
            (at for at, pair in enumerate(zip(*texts.values(), strict=False)) if len(set(pair)) > 1), 0
        )
        for sign, text in texts.items():
            seen = "…" + text[parting - 20 :] if parting > width - 20 else text
            yield line("    ", (f"{sign} {seen[: width - 7]}{'…' * (len(seen) > width - 7)}", _STYLES[sign]))


def _calls(pairs: list[_Facts]) -> Iterator[Line]:
    for pair in pairs:
        if pair["change"] != "same":
            sides = [call for call in (pair["before"], pair["after"]) if call]
            numbers = " to ".join(f"#{call['id']}" for call in sides)
            what = _differences(pair, ("status", "model")) or sides[0]["status"]
            yield line(
                "  ", _SIGNS[pair["change"]], f"{shorten(pair['label'], 60)} ({numbers}): {what}", wrap=True
            )


def _findings(pairs: list[_Facts]) -> Iterator[Line]:
    standing = ("outcome", "state", "severity")
    # What came, went or was judged otherwise matters more than what was only reworded.
    for pair in sorted(
        pairs, key=lambda one: one["change"] == "changed" and {*standing}.isdisjoint(one["differs"])
    ):
        if pair["change"] == "same":
            continue
        finding = pair["after"] or pair["before"]
        place = ":".join(filter(None, (path_of(finding), as_text(finding.get("line")))))
        name = (as_text(pair["id"]), title_of(finding), f"({place})" * bool(place))
        yield line("  ", _SIGNS[pair["change"]], shorten(" ".join(filter(None, name)), 240), wrap=True)
        now = ", ".join(filter(None, (as_text(finding.get(key)) for key in standing)))
        if what := _differences(pair, standing) or shorten(now, 120):
            yield line("    ", (what, "dim"), wrap=True)


def _differences(pair: _Facts, spelled_out: tuple[str, ...]) -> str:
    def value(side: str, key: str) -> str:
        return shorten(as_text(pair[side].get(key)), 40) or "none"

    told = [
        f"{key} {value('before', key)} -> {value('after', key)}"
        for key in spelled_out
        if key in pair["differs"]
    ]
    others = ", ".join(key for key in pair["differs"] if key not in spelled_out)
    return "; ".join([*told, *[f"differs in {others}"] * bool(others)])
