"""The runs under FLOWRUN_HOME: finding, owning, reading and removing them."""

import fcntl
import logging
import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from flowrun.core.disk import status_of, walk
from flowrun.core.errors import RecordError, UsageError
from flowrun.record.events import AttemptStarted, RunCreated
from flowrun.record.state import RunState
from flowrun.record.store import Record

Tell = Callable[[str, RunCreated], None]
"""Takes a notice for the user, and the run that it is about."""


class RunFiles:
    """Where one run's things are."""

    def __init__(self, home: Path, id: str) -> None:
        self.home = home
        self.id = id
        self.record = home / "runs" / f"{id}.sqlite"
        self.lock = self.record.with_suffix(".lock")
        self.reserve = self.record.with_suffix(".reserve")
        self.socket = self.record.with_suffix(".sock")
        self.shown = self.record.with_suffix(".shown")
        self.notices = self.record.with_suffix(".notify.log")
        self.account = home / "ledger" / f"{id}.json"
        """What it cost, once it is removed."""
        self.work = home / "work" / id
        self.worktrees = self.work / "worktrees"
        self.shared_temp = self.work / "tmp"
        self.artifacts = self.work / "artifacts"
        self.calls = self.work / "calls"
        """Holds a private folder for each call that is running."""

    def own(self) -> int:
        """Locks the run until the descriptor is closed or the process dies."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.lock.parent.mkdir(mode=0o700, exist_ok=True)
            descriptor = os.open(self.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise RecordError(
                f"cannot keep run records in {self.home}: {error.strerror}. Set FLOWRUN_HOME to a new place"
            ) from None
        # A reader holds the lock for an instant, to see whether anybody else does.
        for _ in range(20):
            if _try_lock(descriptor, fcntl.LOCK_EX):
                return descriptor
            time.sleep(0.01)
        os.close(descriptor)
        raise UsageError(
            f"run {self.id} is in use by another process. Follow it with: flowrun show {self.id}"
        )

    def is_live(self) -> bool:
        try:
            with self.lock.open() as file:
                if not _try_lock(file.fileno(), fcntl.LOCK_SH):
                    return True
                # A killed run left it. No new attempt can begin while this lock is held.
                self.socket.unlink()
        except OSError:
            pass
        return False

    def read(self, record: Record) -> RunState:
        # Asked first: a run that ends in between then reads as ended, and not as killed.
        live = self.is_live()
        state = fold(record)
        if state.status == "running" and not live:
            state.stop("interrupted")
        return state

    def size(self) -> int:
        """The bytes on disk of its record, temp folder and worktrees."""
        record = (status_of(f"{self.record}{ending}") for ending in ("", "-wal"))
        statuses = [*filter(None, record), *(status for _, status in walk(self.work))]
        return sum({(one.st_dev, one.st_ino): one.st_blocks * 512 for one in statuses}.values())

    def remove_record(self) -> None:
        # First, so that a kill never leaves it without its log, and nobody can lock it while it is there.
        self.record.unlink(missing_ok=True)
        for path in self.record.parent.glob(f"{self.id}.*"):
            path.unlink(missing_ok=True)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def fold(record: Record) -> RunState:
    created = record.get(RunCreated, 1, full=False)
    state = RunState(created)
    for event in record.events(after=1):
        state.apply(event)
    return state


def new_run(home: Path) -> RunFiles:
    while (files := RunFiles(home, secrets.token_hex(4))).record.exists() or files.account.exists():
        pass
    return files


def all_runs(home: Path) -> list[RunFiles]:
    """The most recently started or resumed first."""
    return sorted(stored_runs(home), key=_last_start, reverse=True)


def _log(text: str, created: RunCreated) -> None:
    logging.getLogger("flowrun").warning(text)


def find_run(home: Path, name: str, *, here: Path | None = None, tell: Tell = _log) -> RunFiles:
    """`name` is an id, a unique prefix of one, or `last`, which prefers the runs of the folder `here`."""
    wanted = name.strip().lower()
    if wanted == "last":
        found = _last(home, here or Path.cwd(), tell)
    else:
        found = [files for files in stored_runs(home) if wanted and files.id.startswith(wanted)]
    if len(found) > 1:
        raise UsageError(f'"{name}" begins several runs: {", ".join(sorted(run.id for run in found))}')
    if not found:
        raise UsageError(
            "there are no runs yet" if wanted == "last" else f'no run "{name}". See: flowrun runs'
        )
    return found[0]


def _last(home: Path, here: Path, tell: Tell) -> list[RunFiles]:
    """The latest run of this folder, else of the nearest folder around it, else of any."""
    latest: dict[Path, tuple[RunFiles, RunCreated]] = {}
    passed_over: str | None = None
    for files in all_runs(home):
        try:
            with Record(files.record) as record:
                created = record.get(RunCreated, 1, full=False)
                attempt = record.last(AttemptStarted, full=False)
        except RecordError:
            # It may be this folder's.
            return [files]
        if Path(created.workspace) == here:
            if passed_over:
                tell(f"`last` is this folder's run {files.id}, and not {passed_over}", created)
            return [files]
        if attempt and attempt.folder == str(here) and not passed_over:
            passed_over = f"the later run {files.id} that you began here for {created.workspace}"
        latest.setdefault(Path(created.workspace), (files, created))
    for folder in (*here.parents, *latest):
        if folder in latest:
            files, created = latest[folder]
            tell(f"this folder has no runs, so `last` is run {files.id}, of the workspace {folder}", created)
            return [files]
    return []


def has_begun_since(home: Path, workspace: Path, since: float) -> bool:
    """Whether a run of this workspace was started or resumed after that time."""
    for files in stored_runs(home):
        with suppress(RecordError), Record(files.record) as record:
            is_own = Path(record.get(RunCreated, 1, full=False).workspace) == workspace
            if is_own and _start_in(record) > since:
                return True
    return False


def stored_runs(home: Path) -> list[RunFiles]:
    return [RunFiles(home, path.stem) for path in (home / "runs").glob("*.sqlite")]


def _start_in(record: Record) -> float:
    return (record.last(AttemptStarted, full=False) or record.get(RunCreated, 1, full=False)).at


def _last_start(files: RunFiles) -> float:
    try:
        with Record(files.record) as record:
            return _start_in(record)
    except RecordError:
        # `last` must not pass over a damaged run in silence and pick an older one.
        return _modified(files)


def last_active(files: RunFiles) -> float:
    """When the run last recorded anything."""
    with suppress(RecordError), Record(files.record) as record:
        if event := record.latest():
            return event.at
    return _modified(files)


def _modified(files: RunFiles) -> float:
    return status.st_mtime if (status := status_of(files.record)) else 0.0
