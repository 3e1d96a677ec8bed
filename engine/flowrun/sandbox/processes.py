"""A sandbox's processes, seen from outside: which there are, and whether they take more than they may.

The kernel's own limits do not fit. RLIMIT_AS counts the addresses that node, Go and Java reserve and never
use, RLIMIT_NPROC counts all of the user's processes and spares root, and few users can make a cgroup.
"""

import contextlib
import functools
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from flowrun.sandbox.supervisor import children_by_parent

_THREADS_A_PROCESS = 10
_HELD = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s*(\d+)", re.M)
_HELD_IN_SHARES = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s*(\d+)", re.M)
_THREADS = re.compile(rb"^Threads:\s*(\d+)", re.M)


@dataclass(frozen=True, slots=True, kw_only=True)
class CommandLimits:
    """For a command, together with whatever earlier commands of its sandbox left running."""

    memory_mb: int | None = None
    """None stands for half of the machine's memory."""
    processes: int = 2048

    def exceeded_by(self, family: Collection[int]) -> str | None:
        """The limit that these processes are over, and the setting that raises it. Slow."""
        too_many = _limit(f"{self.processes:,} processes", "command_processes")
        if len(family) > self.processes:
            return too_many
        megabytes = self.memory_mb or _machine_megabytes() // 2
        if sys.platform == "linux":
            statuses = {pid: _read(f"/proc/{pid}/status") for pid in family}
            if sum(_total(_THREADS, one) for one in statuses.values()) > self.processes * _THREADS_A_PROCESS:
                return too_many
            kilobytes = sum(_total(_HELD, one) for one in statuses.values())
            if kilobytes > megabytes << 10:
                # That counted a shared page once for each fork. This is exact, but costs more.
                kilobytes = sum(map(_share, statuses.keys(), statuses.values()))
        else:
            kilobytes = sum(size for pid, size in _table("rss") if pid in family)
        return (
            _limit(f"{megabytes:,} MB of memory", "command_memory_mb")
            if kilobytes > megabytes << 10
            else None
        )


def _limit(amount: str, setting: str) -> str:
    return f"the limit of {amount}, which {setting} in config.toml or FLOWRUN_{setting.upper()} raises"


def _share(pid: int, status: bytes) -> int:
    shares = _read(f"/proc/{pid}/smaps_rollup")
    if shares:
        return _total(_HELD_IN_SHARES, shares)
    # Either it has ended, or it keeps others from looking.
    return _total(_HELD, status and _read(f"/proc/{pid}/status"))


def _total(fields: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, fields.findall(text)))


@functools.cache
def _machine_megabytes() -> int:
    """A container's own limit counts, if it has one."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    group = Path(os.fsdecode(_read("/proc/self/cgroup")).rpartition("0::")[2].strip() or "/")
    files = [f"/sys/fs/cgroup/{one}/memory.max" for one in (group, *group.parents)]
    stated = (_read(file).strip() for file in (*files, "/sys/fs/cgroup/memory/memory.limit_in_bytes"))
    return min(sizes + [int(size) for size in stated if size.isdigit()]) >> 20


def descendants(ancestor: int) -> list[int]:
    """Parents first."""
    children: Callable[[int], list[int] | None] = _children
    if sys.platform != "linux":
        table = _table("ppid")
        children = lambda parent: [pid for pid, above in table if above == parent]  # noqa: E731
    elif not os.path.exists("/proc/thread-self/children"):
        children = children_by_parent().get
    family = [ancestor]
    for member in family:
        family += children(member) or []
    return list(dict.fromkeys(family[1:]))


def _children(pid: int) -> list[int]:
    try:
        threads = os.listdir(f"/proc/{pid}/task")
    except OSError:
        return []
    return [int(one) for thread in threads for one in _read(f"/proc/{pid}/task/{thread}/children").split()]


def kill_groups(family: Collection[int], spared: Collection[int]) -> None:
    """By group, since no fork can slip out of a signal to its group."""
    for group in _groups(family) - _groups([*spared, os.getpid()]):
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)


def _groups(pids: Collection[int]) -> set[int]:
    found = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            found.add(os.getpgid(pid))
    return found


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""


def _table(column: str) -> list[tuple[int, int]]:
    rows = output_of("/bin/ps", "-axo", f"pid=,{column}=").splitlines()
    return [(int(pid), int(value)) for pid, value in map(str.split, rows)]


def output_of(*argv: str) -> str:
    return subprocess.run(argv, capture_output=True, text=True, check=False).stdout
