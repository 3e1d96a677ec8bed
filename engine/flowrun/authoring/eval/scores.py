"""An evaluation's figures, as `eval --json` gives them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any

from flowrun.authoring.eval.outcomes import ClaimOutcome
from flowrun.authoring.eval.store import Evaluation, Seat
from flowrun.authoring.eval.suite import KnownClaim
from flowrun.core.text import count, shorten
from flowrun.views.figures import run_seconds
from flowrun.views.verdicts import BASES

_Z = NormalDist().inv_cdf(0.975)
_VERDICTS = ("confirmed", "rejected", "unverified")
_WARNINGS_LISTED = 5

_Judged = Sequence[tuple[KnownClaim, ClaimOutcome]]


def share(count: int, total: int) -> dict[str, Any]:
    """With Wilson's 95% interval, which stays honest for few claims and at 0% and 100%."""
    if not total:
        return {"count": 0, "of": 0, "share": None, "low": None, "high": None}
    middle = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4) / (total + _Z**2)
    figures = {"share": count / total, "low": max(0.0, middle - half), "high": min(1.0, middle + half)}
    return {"count": count, "of": total, **{name: round(value, 4) for name, value in figures.items()}}


def score(evaluation: Evaluation, outcomes: Mapping[Seat, ClaimOutcome]) -> dict[str, Any]:
    plan = evaluation.plan
    setups = [
        {
            "name": setup.name,
            "workflow": setup.workflow,
            "args": setup.pairs,
            **_setup([(one, outcomes[index, one.line]) for one in plan.claims]),
        }
        for index, setup in enumerate(plan.setups)
    ]
    pending, errors = (sum(setup[key] for setup in setups) for key in ("pending", "errors"))
    costs = [setup["cost"] for setup in setups]
    return {
        "id": evaluation.id,
        "suite": plan.suite,
        "status": "unfinished" if pending else "partial" if errors else "completed",
        "simulated": plan.simulated,
        "counts": setups[0]["counts"],
        "cost": None if None in costs else sum(costs),
        "notes": [*plan.notes, *_warnings(outcomes)],
        "setups": setups,
    }


def _warnings(outcomes: Mapping[Seat, ClaimOutcome]) -> list[str]:
    """One such as a context that is too small puts the figures in doubt, long after it has scrolled away."""
    runs = Counter(
        (index, line.text)
        for (index, _), one in outcomes.items()
        for line in (one.state.log if one.state else ())
        if line.by_engine
    )
    listed = [
        f"Set-up {index + 1} warned in {count(times, 'run')}: {shorten(text, 500)}"
        for (index, text), times in runs.most_common(_WARNINGS_LISTED)
    ]
    return listed + [f"Its runs have {count(len(runs) - len(listed), 'more warning')}."] * (
        len(runs) > len(listed)
    )


def _setup(rows: _Judged) -> dict[str, Any]:
    judged = [(claim, one) for claim, one in rows if one.verdict]
    states = [one.state for _, one in rows if one.state]
    decided = [(claim, one) for claim, one in judged if one.verdict != "unverified"]
    by_basis = {
        basis: [row for row in decided if (row[1].basis or "none") == basis] for basis in (*BASES, "none")
    }
    return {
        **_figures(judged),
        "by_basis": {basis: _figures(some) for basis, some in by_basis.items() if some},
        "pending": len(rows) - len(judged),
        "errors": sum(bool(one.error) for _, one in judged),
        "models": sorted({call.model for state in states for call in state.calls.values() if call.model}),
        "agents": sum(state.agents_started for state in states),
        **_spent(rows),
        "list_prices": any(state.list_prices for state in states),
        "claims": [
            {
                **claim.model_dump(),
                "outcome": one.verdict,
                "basis": one.basis,
                "error": one.error,
                "run": one.run,
                **_spent([(claim, one)]),
            }
            for claim, one in rows
        ],
    }


def _spent(rows: _Judged) -> dict[str, Any]:
    states = [one.state for _, one in rows if one.state]
    is_known = all(one.state.cost is not None if one.state else not one.verdict for _, one in rows)
    return {
        "cost": sum(state.known_cost for state in states) if is_known else None,
        "seconds": round(sum(map(run_seconds, states)), 3),
    }


def _figures(judged: _Judged) -> dict[str, Any]:
    true, false = (
        {
            verdict: sum(claim.truth is truth and one.verdict == verdict for claim, one in judged)
            for verdict in _VERDICTS
        }
        for truth in (True, False)
    )
    unverified = true["unverified"] + false["unverified"]
    return {
        "counts": {"true": true, "false": false},
        "shares": {
            "false_confirmed": share(false["confirmed"], sum(false.values())),
            "true_rejected": share(true["rejected"], sum(true.values())),
            "unverified": share(unverified, len(judged)),
            "right": share(true["confirmed"] + false["rejected"], len(judged) - unverified),
        },
    }
