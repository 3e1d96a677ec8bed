"""An evaluation's figures in words: for the terminal, and as a report made of the page's parts."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flowrun.core.text import count, shorten
from flowrun.views import figures
from flowrun.views.history.table import Column, table
from flowrun.views.page.html import page_html
from flowrun.views.result import SIMULATED
from flowrun.views.terminal import Line, fact, line

_HERE = Path(__file__).parent
_SHARES = {
    "false_confirmed": "False confirmed",
    "true_rejected": "True rejected",
    "unverified": "Unverified",
    "right": "Right if decided",
}
_OF_A_BASIS = ("false_confirmed", "true_rejected", "right")
_CAUSES_LISTED = 3

_Scores = dict[str, Any]


def _ratio(share: _Scores) -> str:
    return f"{share['count']:,}/{share['of']:,}" if share["of"] else "-"


def _percent(share: _Scores) -> str:
    return f"{share['share']:.0%} ({share['low'] * 100:.0f}-{share['high'] * 100:.0f})" if share["of"] else ""


def _cost(scores: _Scores, part: _Scores) -> str:
    if scores["simulated"]:
        return "none"
    return figures.labelled(part["cost"], list_prices=part.get("list_prices", False))


def _basis(name: str) -> str:
    return "no basis" if name == "none" else f"by {name}"


def _runs(setup: _Scores) -> str:
    """With the args that all set-ups share, which its name lacks."""
    return " ".join([Path(setup["workflow"]).name, *(f"-a {shorten(pair, 60)}" for pair in setup["args"])])


def _subject(scores: _Scores) -> str:
    claims = scores["setups"][0]["claims"]
    true = sum(one["truth"] for one in claims)
    return f"{count(len(claims), 'claim')}, {true:,} true and {len(claims) - true:,} false"


def _troubles(setup: _Scores) -> Iterator[str]:
    if setup["pending"]:
        yield f"{count(setup['pending'], 'claim')} not judged yet, and left out of the figures."
    causes = Counter(shorten(one["error"], 300) for one in setup["claims"] if one["error"])
    for cause, times in causes.most_common(_CAUSES_LISTED):
        yield f"{times:,} unverified, since {cause}"
    if left := sum(times for _, times in causes.most_common()[_CAUSES_LISTED:]):
        yield f"{left:,} unverified for other failures."


def score_lines(scores: _Scores, width: int) -> Iterator[Line]:
    setups = scores["setups"]
    if scores["simulated"]:
        yield from (line((SIMULATED, "yellow"), wrap=True), line())
    yield line((scores["id"], "bold"), f"  {Path(scores['suite']).name}: {_subject(scores)}", wrap=True)
    yield line()
    rows = []
    for number, setup in enumerate(setups, 1):
        yield line((f"{number}  ", "bold"), setup["name"], wrap=True)
        spent = f"cost {_cost(scores, setup)}, time {figures.duration(setup['seconds'])}"
        models = f" on {', '.join(setup['models'])}" * bool(setup["models"])
        work = f"{_runs(setup)}: {count(setup['agents'], 'agent')}{models}"
        yield line("   ", (f"{work}, {spent}", "dim"), wrap=True)
        yield from (line("   ", (text, "yellow"), wrap=True) for text in _troubles(setup))
        rows += _rows(str(number), setup, tuple(_SHARES))
        for name, part in setup["by_basis"].items():
            rows += (
                _rows(f"  {_basis(name)}", part, _OF_A_BASIS) if list(setup["by_basis"]) != ["none"] else []
            )
    yield line()
    yield from table([Column("Set-up"), *(Column(title) for title in _SHARES.values())], rows, width)
    yield from (line(), line(("In brackets is the 95% interval. A time is the sum over the claims.", "dim")))
    yield from (fact("Note", note) for note in scores["notes"])


def _rows(title: str, part: _Scores, keys: tuple[str, ...]) -> list[list[Any]]:
    """Two lines, so that the table fits 80 columns."""
    shares = [part["shares"][key] if key in keys else None for key in _SHARES]
    ratios = [(_ratio(one) if one else "", "bold" if len(keys) == len(_SHARES) else "") for one in shares]
    return [[title, *ratios], ["", *(_percent(one) if one else "" for one in shares)]]


def score_page(scores: _Scores) -> str:
    def worded(part: _Scores) -> _Scores:
        return {
            key: {**one, "ratio": _ratio(one), "percent": _percent(one)}
            for key, one in part["shares"].items()
        }

    setups, name = scores["setups"], Path(scores["suite"]).name
    data = {
        **{key: scores[key] for key in ("id", "suite", "status", "notes")},
        "name": name,
        "subject": _subject(scores),
        "simulated": SIMULATED if scores["simulated"] else None,
        "titles": _SHARES,
        "stats": [
            ("Set-ups", f"{len(setups):,}"),
            ("Agents", f"{sum(one['agents'] for one in setups):,}"),
            ("Cost", _cost(scores, scores)),
            ("Time", figures.duration(sum(one["seconds"] for one in setups))),
        ],
        "setups": [
            {
                **{key: one[key] for key in ("name", "models", "counts", "claims")},
                "runs": _runs(one),
                "shares": worded(one),
                "bases": [
                    {"name": _basis(key), "shares": worded(part)} for key, part in one["by_basis"].items()
                ],
                "troubles": list(_troubles(one)),
                "cost": _cost(scores, one),
                "time": figures.duration(one["seconds"]),
            }
            for one in setups
        ],
    }
    script, style = ((_HERE / f"report.{kind}").read_text(encoding="utf-8") for kind in ("js", "css"))
    return page_html(
        f"eval: {name}{' (simulated)' * scores['simulated']}", script=script, style=style, data=data
    )
