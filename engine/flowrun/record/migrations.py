"""The record's format. A new version is a new migration at the end; a released one never changes."""

import sqlite3

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY,
            type TEXT NOT NULL,
            call INTEGER,
            data TEXT NOT NULL,
            bulk TEXT
        )""",
        "CREATE INDEX events_by_type ON events (type)",
        "CREATE INDEX events_by_call ON events (call) WHERE call IS NOT NULL",
    ),
    # 0.2.0 only added events, fields and settings. The number makes 0.1.0 refuse what it cannot follow.
    (),
)
FORMAT_VERSION = len(MIGRATIONS)


def version_of(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def migrate(db: sqlite3.Connection) -> None:
    """Brings a record to the current format, wholly or not at all."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        for migration in MIGRATIONS[version_of(db) :]:
            for statement in migration:
                db.execute(statement)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
