"""What all runs have cost, added up."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from flowrun.core.text import count
from flowrun.record.ledger import Account, Charge
from flowrun.views import figures
from flowrun.views.history.choice import RunFilter
from flowrun.views.history.table import Column, table
from flowrun.views.terminal import Line, line

_Paid = tuple[Account, Charge]
GROUPS: dict[str, Callable[[Account, Charge], str]] = {
    "day": lambda account, charge: date.fromtimestamp(charge.minute).isoformat(),
    "workflow": lambda account, charge: account.name,
    "model": lambda account, charge: charge.model,
    "project": lambda account, charge: account.workspace,
}
_DAMAGED_SHOWN = 5


def cost_facts(accounts: Iterable[Account], wanted: RunFilter, by: Sequence[str]) -> dict[str, Any]:
    since = -math.inf if wanted.since is None else wanted.since
    # A record that does not even tell its workspace may be of any.
    chosen = [one for one in accounts if not one.workspace or wanted.takes(one.name, one.workspace)]
    paid = [(one, charge) for one in chosen for charge in one.charges if charge.minute + 60 > since]
    damaged = sorted((one.run, one.damage) for one in chosen if one.damage and one.damaged_at >= since)
    return {
        "total": _sum(paid) | ({"cost": None} if damaged else {}),
        **{f"by_{group}": _grouped(paid, group) for group in by},
        "unpriced": sorted({charge.model for _, charge in paid if charge.unpriced}),
        "unreadable": [{"id": run, "error": damage} for run, damage in damaged],
    }


def _grouped(paid: list[_Paid], group: str) -> list[dict[str, Any]]:
    """Days in their order, and all else the dearest first."""
    parts = defaultdict(list)
    for one in paid:
        parts[GROUPS[group](*one)].append(one)
    rows = [{group: name, **_sum(parts[name])} for name in sorted(parts)]
    return rows if group == "day" else sorted(rows, key=lambda row: -row["known_cost"])


def _sum(paid: list[_Paid]) -> dict[str, Any]:
    charges = [charge for _, charge in paid]
    known = round(math.fsum(charge.cost for charge in charges), 10)
    return {
        "cost": None if any(charge.unpriced for charge in charges) else known,
        "known_cost": known,
        "list_prices": any(charge.list_prices for charge in charges),
        "list_price_cost": round(math.fsum(charge.cost for charge in charges if charge.list_prices), 10),
        "runs": len({account.run for account, _ in paid}),
        "requests": sum(charge.requests for charge in charges),
        "tokens_in": sum(charge.tokens_in for charge in charges),
        "tokens_out": sum(charge.tokens_out for charge in charges),
    }


def cost_lines(facts: dict[str, Any], width: int) -> Iterator[Line]:
    total = facts["total"]
    for group in GROUPS:
        if rows := facts.get(f"by_{group}"):
            first = Column(group.upper(), gives_way="start" if group == "project" else "end")
            numbers = [Column(title, right=True) for title in ("RUNS", "REQUESTS", "TOKENS IN", "OUT")]
            cost = Column("COST" + " " * total["list_prices"], right=True)
            cells = [_row(row, group, starred=total["list_prices"]) for row in rows]
            yield from (*table([first, *numbers, cost], cells, width), line())
    extent = f" for {count(total['requests'], 'request')} in {count(total['runs'], 'run')}"
    yield line((f"Total: {_cost(total)}", "bold"), extent)
    if total["list_prices"]:
        part = figures.money(total["list_price_cost"]) if total["list_price_cost"] else "part"
        note = f"* Of the total, {part} is {figures.LIST_PRICES}. Your plan may bill otherwise."
        yield line((note, "dim"), wrap=True)
    if facts["unpriced"]:
        yield line((f"No price was known for {', '.join(facts['unpriced'])}.", "yellow"), wrap=True)
    for one in facts["unreadable"][:_DAMAGED_SHOWN]:
        yield line((f"Run {one['id']} may have cost more: {one['error']}", "yellow"), wrap=True)
    if rest := facts["unreadable"][_DAMAGED_SHOWN:]:
        yield line((f"So may {len(rest):,} more. See them all: flowrun cost --json", "yellow"))


def _row(row: dict[str, Any], group: str, *, starred: bool) -> list[str]:
    name = row[group] or "(unknown)"
    if group == "project" and Path(name).is_relative_to(Path.home()):
        name = str("~" / Path(name).relative_to(Path.home()))
    return [
        name,
        *(f"{row[key]:,}" for key in ("runs", "requests")),
        *(figures.amount(row[key]) for key in ("tokens_in", "tokens_out")),
        _cost(row) + ("*" if row["list_prices"] else " " * starred),
    ]


def _cost(row: dict[str, Any]) -> str:
    if row["cost"] is None and row["known_cost"]:
        return f"at least {figures.money(row['known_cost'])}"
    return figures.money(row["cost"])
