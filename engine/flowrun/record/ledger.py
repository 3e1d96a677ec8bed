"""What each run paid: read from its record, and kept in a small file once the record is removed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from flowrun.core.data import Data
from flowrun.core.errors import RecordError
from flowrun.core.text import well_formed
from flowrun.record import events as e
from flowrun.record.runs import RunFiles, last_active, stored_runs
from flowrun.record.store import Record

_KINDS = (e.CallIssued, e.CallStarted, e.Replied, e.Retried, e.Billed)


class Charge(NamedTuple):
    """The requests to one model in one minute, which is fine enough for the days of any time zone."""

    minute: int
    """Its start, in seconds since the epoch."""
    model: str
    list_prices: bool
    requests: int = 0
    unpriced: int = 0
    """Those of the requests that `cost` leaves out."""
    cost: float = 0.0
    tokens_in: int = 0
    tokens_out: int = 0


class Account(Data):
    """Its fields are the format of the ledger's files. It holds no prompt and no result."""

    run: str
    name: str = ""
    workspace: str = ""
    charges: list[Charge] = []
    damage: str | None = None
    """Why there may have been more charges."""
    damaged_at: float = 0.0
    """No charge that was lost is later than this."""

    @property
    def extent(self) -> tuple[int, bool]:
        """A record only grows, so of two readings the one that has more is the truer."""
        return sum(charge.requests for charge in self.charges), self.damage is None


def accounts(home: Path) -> list[Account]:
    """One for each run, whatever is being removed meanwhile."""
    # Records first: by the time that one is gone, its account is in the ledger.
    found = {files.id: account for files in stored_runs(home) if (account := _from_record(files))}
    for path in (home / "ledger").glob("*.json"):
        if kept := _from_ledger(path):
            found[path.stem] = _truer(found.get(path.stem), kept)
    return list(found.values())


def keep_account(files: RunFiles) -> None:
    """For the run's owner, before it removes the record. Doing it again changes nothing. Raises OSError."""
    account = _from_record(files)
    if account is None or not (account.charges or account.damage):
        return
    files.account.parent.mkdir(mode=0o700, exist_ok=True)
    draft = files.account.with_suffix(".draft")
    with draft.open("w", encoding="utf-8") as file:
        file.write(_truer(_from_ledger(files.account), account).model_dump_json())
        file.flush()
        os.fsync(file.fileno())
    draft.replace(files.account)


def _truer(one: Account | None, other: Account) -> Account:
    return one if one and one.extent > other.extent else other


def _from_ledger(path: Path) -> Account | None:
    try:
        return Account.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError):
        damaged = Account(run=path.stem, damage=well_formed(f"cannot read {path}"))
        with suppress(OSError):
            damaged.damaged_at = path.stat().st_mtime
        return damaged


def _from_record(files: RunFiles) -> Account | None:
    """None for a dry run, and for a record that is gone."""
    account = Account(run=files.id)
    charges: dict[tuple[int, str, bool], Charge] = {}
    try:
        with Record(files.record) as record:
            created = record.get(e.RunCreated, 1, full=False)
            if created.simulated:
                return None
            account.name, account.workspace = well_formed(created.name), well_formed(created.workspace)
            for event, model, list_prices in _requests(record):
                key = (int(event.at // 60 * 60), model, list_prices)
                charges[key] = _with(charges.get(key) or Charge(*key), event)
    except RecordError as error:
        if not files.record.exists():
            return None
        account.damage, account.damaged_at = well_formed(str(error)), last_active(files)
    account.charges = list(charges.values())
    return account


def _requests(record: Record) -> Iterator[tuple[e.Spending, str, bool]]:
    """Each with its model, and whether an installed program made it. A replayed or reused call has none."""
    models: dict[int, str | None] = {}
    via: dict[int, str | None] = {}
    for event in record.of_kinds(_KINDS):
        if isinstance(event, e.CallIssued):
            models[event.call] = event.model
        elif isinstance(event, e.CallStarted):
            via[event.call] = event.via
        # A request that was refused outright used nothing.
        elif isinstance(event, e.Spending) and (event.cost != 0 or any(vars(event.usage).values())):
            yield event, models.get(event.call) or "", via.get(event.call) is not None


def _with(charge: Charge, event: e.Spending) -> Charge:
    return Charge(
        minute=charge.minute,
        model=charge.model,
        list_prices=charge.list_prices,
        requests=charge.requests + 1,
        unpriced=charge.unpriced + (event.cost is None),
        cost=charge.cost + (event.cost or 0.0),
        tokens_in=charge.tokens_in + event.usage.prompt_tokens,
        tokens_out=charge.tokens_out + event.usage.output_tokens,
    )
