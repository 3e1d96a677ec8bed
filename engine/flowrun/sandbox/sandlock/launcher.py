"""The process that holds a sandlock sandbox and answers its system calls. Usage: -m MODULE SETTINGS.json

It has flowrun's socket as standard input, hands that to the supervisor, and ends with it.
"""

import contextlib
import ctypes
import json
import os
import select
import struct
import sys
import threading
from typing import Any

from flowrun.sandbox.ports import is_name
from flowrun.sandbox.sandlock.files import FileGuard
from flowrun.sandbox.sandlock.network import Network
from flowrun.sandbox.sandlock.system_calls import LIBC, handlers
from flowrun.sandbox.supervisor import adopt_orphans, end_descendants

_CONTROL = "/dev/flowrun-control"
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
_PR_SET_NO_NEW_PRIVS, _CAPABILITY_VERSION = 38, 0x20080522


def _give_up_privileges() -> None:
    """Root's commands, and the system calls made for them, get no more than a file's owner has."""
    header, nothing = struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24)
    if LIBC.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) or LIBC.capset(header, nothing):
        sys.exit(f"cannot drop capabilities: {os.strerror(ctypes.get_errno())}")


def _end(link: str) -> None:
    end_descendants()
    with contextlib.suppress(OSError):
        os.unlink(link)
    os._exit(0)


def _end_with_flowrun(link: str) -> None:
    watch = select.poll()
    watch.register(0, select.POLLRDHUP)
    watch.poll()
    _end(link)


def _network_rules(settings: dict[str, Any]) -> list[str]:
    """With none, connections are left to Network. Only sandlock's own rules can make a name resolve."""
    if settings["network"]:
        return ["tcp://*:*", "udp://*:*"]
    if any(is_name(host) for host, _ in settings["services"]):
        return [f"tcp://{f'[{host}]' if ':' in host else host}:{port}" for host, port in settings["services"]]
    return []


def main(path: str) -> None:
    with open(path, encoding="utf-8") as file:
        settings = json.load(file)
    _give_up_privileges()
    adopt_orphans()
    threading.Thread(target=_end_with_flowrun, args=[settings["link"]], daemon=True).start()

    import sandlock

    if (have := sandlock.landlock_abi_version()) < (need := sandlock.min_landlock_abi()):
        sys.exit(f"the kernel has {f'Landlock {have}' if have > 0 else 'no Landlock'}, and {need} is needed")
    sandbox = sandlock.Sandbox(
        fs_readable=[*filter(os.path.exists, settings["readable"]), "/proc"],
        fs_writable=[*settings["writable"], *filter(os.path.exists, _DEVICES)],
        fs_denied=settings["denied"],
        cwd="/",
        clean_env=True,
        net_allow=(rules := _network_rules(settings)),
        net_allow_bind=["*"],
    )
    files = FileGuard(settings["writable"], dict(settings["moved"]), offered={_CONTROL: os.dup(0)})
    responders = files.responders() | ({} if rules else {"connect": Network(settings["services"]).connect})
    argv = ["/bin/sh", "-c", f'exec "$@" < {_CONTROL}', "sh", *settings["supervisor"]]
    result = sandbox.run_with_handlers(argv, handlers(responders))
    print(result.error or result.stderr.decode(errors="replace"), file=sys.stderr, flush=True)
    _end(settings["link"])


if __name__ == "__main__":
    main(sys.argv[1])
