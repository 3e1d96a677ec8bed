"""Hosts, and who listens on which TCP port. The system's tables are read; nothing is connected to.

Not psutil: it misses listeners in a sandbox's own network, and needs root for the host's on macOS.
"""

import contextlib
import ipaddress
import os
import re
import sys
from pathlib import Path

from flowrun.sandbox.processes import descendants, output_of

_LISTEN = "0A"


def is_name(host: str) -> bool:
    """Whether a service's host has to be looked up, being neither an address nor localhost."""
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return host != "localhost"
    return False


def listening_ports() -> set[int]:
    """Those of the host's own network."""
    if sys.platform != "linux":
        table = output_of("/usr/sbin/netstat", "-an", "-p", "tcp")
        return {int(port) for port in re.findall(r"\.(\d+)\s+\S+\s+LISTEN", table)}
    return set(_listeners("self").values())


def ports_under(ancestor: int) -> set[int]:
    """Those that the descendants of a process alone listen on, in whichever network they are. Slow."""
    if not (family := descendants(ancestor)):
        return set()
    if sys.platform != "linux":
        pids = ",".join(map(str, family))
        table = output_of("/usr/sbin/lsof", "-nP", "-a", "-iTCP", "-sTCP:LISTEN", "-Fn", "-p", pids)
        return {int(port) for port in re.findall(r"(?m)^n.*:(\d+)$", table)}
    held: set[str] = set()
    for pid in family:
        with contextlib.suppress(OSError):
            held |= {
                os.path.realpath(entry).rpartition("/")[2] for entry in Path(f"/proc/{pid}/fd").iterdir()
            }
    listeners = next(filter(None, (_listeners(str(pid)) for pid in reversed(family))), {})
    # Another program may have the same port on another address.
    others = {port for inode, port in listeners.items() if f"socket:[{inode}]" not in held}
    return set(listeners.values()) - others


def _listeners(pid: str) -> dict[str, int]:
    """Ports by the inode of their socket."""
    found: dict[str, int] = {}
    for table in ("tcp", "tcp6"):
        with contextlib.suppress(OSError):
            rows = map(str.split, Path("/proc", pid, "net", table).read_text().splitlines()[1:])
            found |= {row[9]: int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == _LISTEN}
    return found
