"""One run's SQLite file: a list of events that only grows."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic_core import PydanticSerializationError, to_json

from flowrun.core.disk import status_of
from flowrun.core.errors import RecordError
from flowrun.core.text import well_formed
from flowrun.record.events import EVENT_TYPES, CallEvent, Event, RunCreated
from flowrun.record.migrations import FORMAT_VERSION, MIGRATIONS, migrate, version_of

E = TypeVar("E", bound=Event)
Row = tuple[int, str, int | None, str, str | None]
_INSERT = "INSERT INTO events VALUES (?, ?, ?, ?, ?)"


class Record(AbstractContextManager["Record"]):
    """Any number of processes may read a record while its owner writes it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = _connect(path)
            version = version_of(self._db)
            # One that can be read as it is stays so until it is written to, and its release can still use it.
            if version > 0 and any(MIGRATIONS[version:]):
                migrate(self._db)
        except sqlite3.Error as error:
            raise self._unreadable(error) from None
        if not 0 < version <= FORMAT_VERSION:
            self.close()
            raise self._unreadable(
                f"it has format {version}, and this flowrun reads up to {FORMAT_VERSION}. Upgrade flowrun"
                if version
                else "it is not a run record"
            )
        self._is_older = version < FORMAT_VERSION

    @classmethod
    def create(cls, path: Path, created: RunCreated) -> Self:
        """Builds the file under another name first, so that no reader meets half a record."""
        draft = path.with_suffix(".draft")
        try:
            with closing(sqlite3.connect(draft, isolation_level=None)) as db:
                db.execute("PRAGMA synchronous = OFF")
                migrate(db)
                db.execute(_INSERT, encode(created))
                db.execute("PRAGMA journal_mode = WAL")
            draft.rename(path)
        except (sqlite3.Error, OSError) as error:
            draft.unlink(missing_ok=True)
            raise RecordError(f"cannot create the run's record in {path.parent}: {error}") from None
        return cls(path)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    def write(self, rows: Sequence[Row]) -> None:
        """Adds all the rows or none. Raises sqlite3.Error."""
        if self._is_older:
            migrate(self._db)
            self._is_older = False
        with self._db:
            self._db.execute("BEGIN")
            self._db.executemany(_INSERT, rows)

    def events(self, *, after: int = 0, full: bool = False) -> Iterator[Event]:
        """Events in order. Without `full`, their bulk fields are left at their defaults."""
        return self._select("seq > ? ORDER BY seq", (after,), full=full)

    def call_events(self, call: int) -> list[Event]:
        return list(self._select("call = ? ORDER BY seq", (call,), full=True))

    def all(self, kind: type[E], *, after: int = 0, full: bool = True) -> Iterator[E]:
        return self._select("type = ? AND seq > ? ORDER BY seq", (kind.type, after), full=full)

    def of_kinds(self, kinds: Sequence[type[Event]]) -> Iterator[Event]:
        """In order, and without their bulk fields."""
        where = f"type IN ({', '.join('?' * len(kinds))}) ORDER BY seq"
        return self._select(where, tuple(kind.type for kind in kinds), full=False)

    def latest(self) -> Event | None:
        return next(self._select("1 ORDER BY seq DESC LIMIT 1", (), full=False), None)

    def last(self, kind: type[E], *, full: bool = True) -> E | None:
        return next(self._select("type = ? ORDER BY seq DESC LIMIT 1", (kind.type,), full=full), None)

    def get(self, kind: type[E], seq: int, *, full: bool = True) -> E:
        found: list[E] = list(self._select("seq = ? AND type = ?", (seq, kind.type), full=full))
        if not found:
            raise self._unreadable(f"event {seq} is missing")
        return found[0]

    def _select(self, where: str, values: tuple[int | str, ...], *, full: bool) -> Iterator[Any]:
        query = f"SELECT type, data, {'bulk' if full else 'NULL'} FROM events WHERE {where}"
        try:
            for kind, data, bulk in self._db.execute(query, values):
                yield _decode(EVENT_TYPES[kind], f"{data[:-1]},{bulk[1:]}" if bulk else data)
        except (sqlite3.Error, ValueError, KeyError) as error:
            raise self._unreadable(error) from None

    def _unreadable(self, cause: object) -> RecordError:
        return RecordError(f"cannot read the record {self.path}: {cause}")


def _connect(path: Path) -> sqlite3.Connection:
    def connect(mode: str) -> sqlite3.Connection:
        db = sqlite3.connect(f"{path.as_uri()}?{mode}", uri=True, isolation_level=None, timeout=30)
        # Survives the death of the process; a power cut can lose the last events but not the file.
        db.execute("PRAGMA synchronous = NORMAL")
        return db

    try:
        return connect("mode=rw")
    except sqlite3.OperationalError:
        # A full or read-only disk has no room for SQLite's side files. A closed record needs none.
        log = path.with_name(path.name + "-wal")
        if (status := status_of(log)) and status.st_size:
            raise
        # Without a mode, SQLite would create a record that has just been removed.
        return connect("mode=ro&immutable=1")


def encode(event: Event) -> Row:
    fields = dict(vars(event))
    bulk = {name: fields.pop(name) for name in sorted(event.bulk)}
    call = event.call if isinstance(event, CallEvent) else None
    exact = event.names_files
    return event.seq, event.type, call, _json(fields, exact=exact), _json(bulk, exact=exact) if bulk else None


def _decode(kind: type[Event], text: str) -> Event:
    # pydantic's parser refuses the lone surrogates by which Python spells a name that is not UTF-8.
    if kind.names_files and "\\udc" in text:
        return kind.model_validate(json.loads(text))
    return kind.model_validate_json(text)


def _json(fields: dict[str, Any], *, exact: bool) -> str:
    try:
        return to_json(fields).decode()
    except (PydanticSerializationError, UnicodeEncodeError):
        # A file name that is not UTF-8 can reach any text.
        return well_formed(json.dumps(fields, ensure_ascii=exact, default=vars))
