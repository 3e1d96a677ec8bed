"""Closes two gaps in what sandlock does with files.

Landlock does not guard a file's mode, owner, times or attributes, so those system calls are made here, and
only on the agent's own files. And without mounts there is no private /tmp or /dev/shm, and the workspace's
clone has another path, so system calls that name those are made here on the private folders. Each is made on
a descriptor that was checked after it was opened. Any other is left to the kernel, where Landlock decides.
"""

import contextlib
import ctypes
import errno
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PurePath

from flowrun.sandbox.sandlock.system_calls import (
    LIBC,
    Descriptor,
    Responder,
    SystemCall,
    checked,
    read,
    read_string,
    signed,
)

PathArgument = tuple[int | None, int | None]
"""Which arguments of a system call are a descriptor and a path that counts from it."""

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_STAT_BYTES = 144 if os.uname().machine == "x86_64" else 128
_PLAIN, _AT, _OPEN_FILE = (None, 0), (0, 1), (0, None)
_TEMP_LINK = re.compile(r"^/tmp/flowrun-temp-\w+(?=/|$)")

# They only look, so they may follow a symlink anywhere. With the argument and size of what they fill in.
_LOOKING: dict[str, tuple[PathArgument, int | None, int]] = {
    "stat": (_PLAIN, 1, _STAT_BYTES),
    "lstat": (_PLAIN, 1, _STAT_BYTES),
    "newfstatat": (_AT, 2, _STAT_BYTES),
    "statx": (_AT, 4, 256),
    "readlink": (_PLAIN, 1, 0),
    "readlinkat": (_AT, 2, 0),
    "access": (_PLAIN, None, 0),
    "faccessat": (_AT, None, 0),
    "faccessat2": (_AT, None, 0),
}
# They change an entry of a folder, and follow no symlink in its place.
_NAMING: dict[str, tuple[PathArgument, ...]] = {
    **dict.fromkeys(("mkdir", "rmdir", "unlink"), (_PLAIN,)),
    **dict.fromkeys(("mkdirat", "unlinkat"), (_AT,)),
    **dict.fromkeys(("rename", "link"), (_PLAIN, (None, 1))),
    **dict.fromkeys(("renameat", "renameat2", "linkat"), (_AT, (2, 3))),
    "symlink": ((None, 1),),
    "symlinkat": ((1, 2),),
}
_ATTRIBUTES = ("setxattr", "lsetxattr", "fsetxattr", "removexattr", "lremovexattr", "fremovexattr")
# libc falls back from the new ones, and has stopped using the old ones.
_UNSUPPORTED = ("fchmodat2", "setxattrat", "removexattrat", "file_setattr", "utime", "utimes", "futimesat")


class FileGuard:
    def __init__(self, writable: Sequence[str], moved: Mapping[str, str], offered: dict[str, int]) -> None:
        """`moved` gives the folder that stands for each, which may be itself. The deepest comes first.

        The first to open a path in `offered` gets its descriptor.
        """
        self._writable = tuple(f"{folder}/" for folder in writable)
        self._moved = moved
        self._prefixes = tuple(f"{folder}/" for folder, place in moved.items() if folder != place)
        self._ways_in = {str(above) for folder in moved for above in PurePath(folder).parents} - moved.keys()
        self._offered = offered

    def responders(self) -> dict[str, Responder]:
        return {
            "open": partial(self._open, _PLAIN, 1),
            "openat": partial(self._open, _AT, 2),
            **{name: partial(self._look, *how) for name, how in _LOOKING.items()},
            **{name: partial(self._name, name, spots) for name, spots in _NAMING.items()},
            "chmod": partial(self._chmod, _PLAIN, 1),
            "fchmod": partial(self._chmod, _OPEN_FILE, 1),
            "fchmodat": partial(self._chmod, _AT, 2),
            **dict.fromkeys(("chown", "lchown", "fchown"), partial(self._chown, 1)),
            "fchownat": partial(self._chown, 2),
            "utimensat": self._utimensat,
            **dict.fromkeys(("getxattr", "lgetxattr", "listxattr", "llistxattr"), self._read_attributes),
            **dict.fromkeys(_ATTRIBUTES, partial(_fail, errno.ENOTSUP)),
            **dict.fromkeys(_UNSUPPORTED, partial(_fail, errno.ENOSYS)),
        }

    def _path(self, call: SystemCall, spot: PathArgument) -> str:
        """What the caller names, as a path that means the same here."""
        start, name = (None if at is None else call.args[at] for at in spot)
        path = read_string(call, name) if name else ""
        if not path.startswith("/"):
            here = start is None or signed(start) == _AT_FDCWD
            folder = f"/proc/{call.pid}/" + ("cwd" if here else f"fd/{signed(start or 0)}")
            return f"{os.readlink(folder) if here else folder}/{path}" if path else folder
        return re.sub(r"^(/proc/(thread-)?self|/dev(?=/fd/))(?=/)", f"/proc/{call.pid}", path)

    def _move(self, path: str) -> str | None:
        """The private path that stands for `path`, if another does."""
        if not f"{path}/".startswith(self._prefixes) or f"{path}/".startswith(self._writable):
            return None
        plain = _TEMP_LINK.sub("/tmp", os.path.normpath(path))
        folder = next((one for one in self._moved if f"{plain}/".startswith(f"{one}/")), None)
        if folder is None or self._moved[folder] == folder or (folder == "/tmp" and plain in self._ways_in):
            return None
        return self._moved[folder] + plain[len(folder) :]

    @contextlib.contextmanager
    def _own(self, path: str, flags: int = 0) -> Iterator[str]:
        """A path that keeps leading to what `path` is now, which must be the agent's own."""
        descriptor = os.open(path, os.O_PATH | flags)
        try:
            pinned = f"/proc/self/fd/{descriptor}"
            where = os.readlink(pinned)
            if not f"{where}/".startswith(self._writable) and not where.startswith("/memfd:"):
                raise OSError(errno.EPERM, "")
            yield pinned
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def _own_entry(self, path: str) -> Iterator[str]:
        folder, name = (path, ".") if path in self._moved.values() else os.path.split(path)
        with self._own(folder) as pinned:
            yield f"{pinned}/{name}"

    def _repeat(self, call: SystemCall, replaced: Mapping[int, object]) -> int:
        arguments = [replaced.get(at, ctypes.c_ulong(value)) for at, value in enumerate(call.args)]
        return checked(LIBC.syscall(call.syscall_nr, *arguments))

    def _open(self, spot: PathArgument, flags_at: int, call: SystemCall) -> Descriptor | None:
        path, flags = self._path(call, spot), signed(call.args[flags_at])
        if path in self._offered:
            return Descriptor(self._offered.pop(path))
        if (moved := self._move(path)) is None or self._leads_out(moved, flags):
            return None
        with self._own_entry(
            moved if flags & (os.O_NOFOLLOW | os.O_EXCL) else os.path.realpath(moved)
        ) as own:
            # An O_PATH descriptor cannot be handed over, and waiting on a pipe would hold up the sandbox.
            safe = flags & ~os.O_PATH | os.O_NOFOLLOW | os.O_NONBLOCK
            descriptor = os.open(own, safe, call.args[flags_at + 1] & 0o777)
        os.set_blocking(descriptor, not flags & os.O_NONBLOCK)
        return Descriptor(descriptor, flags & os.O_CLOEXEC)

    def _leads_out(self, moved: str, flags: int) -> bool:
        """A symlink to a real file, such as a venv's python, is read as the kernel finds it."""
        return not flags & os.O_NOFOLLOW and not f"{os.path.realpath(moved)}/".startswith(self._writable)

    def _look(self, spot: PathArgument, fills: int | None, size: int, call: SystemCall) -> int | None:
        if (moved := self._move(self._path(call, spot))) is None:
            return None
        replaced: dict[int, object] = {spot[1] or 0: os.fsencode(moved)}
        if fills is None:
            return self._repeat(call, replaced)
        # A symlink's text is never longer than a page, whatever room the caller claims to have.
        replaced[fills] = buffer = ctypes.create_string_buffer(4096)
        result = self._repeat(call, replaced)
        call.write(call.args[fills], buffer.raw[: size or result])
        return result

    def _name(self, name: str, spots: tuple[PathArgument, ...], call: SystemCall) -> int | None:
        paths = [self._path(call, spot) for spot in spots]
        moved = [self._move(path) or path for path in paths]
        if moved == paths:
            return None
        replaced: dict[int, object] = {}
        with contextlib.ExitStack() as stack:
            for (_, at), path in zip(spots, moved, strict=True):
                replaced[at or 0] = os.fsencode(stack.enter_context(self._own_entry(path)))
            if name.startswith("symlink"):
                replaced[0] = os.fsencode(read_string(call, call.args[0]))
            if name == "linkat":
                replaced[4] = 0
            return self._repeat(call, replaced)

    def _read_attributes(self, call: SystemCall) -> int | None:
        return _fail(errno.ENOTSUP, call) if self._move(self._path(call, _PLAIN)) else None

    def _target(
        self, call: SystemCall, spot: PathArgument, flags: int = 0
    ) -> contextlib.AbstractContextManager[str]:
        path = self._path(call, spot)
        return self._own(self._move(path) or path, flags)

    def _chmod(self, spot: PathArgument, mode_at: int, call: SystemCall) -> int:
        with self._target(call, spot) as own:
            os.chmod(own, call.args[mode_at] & 0o1777)
        return 0

    def _chown(self, owner_at: int, call: SystemCall) -> int:
        """With no capabilities there is no other owner to give a file to, so nothing needs doing."""
        if signed(call.args[owner_at]) not in (-1, os.geteuid()):
            raise OSError(errno.EPERM, "")
        return 0

    def _utimensat(self, call: SystemCall) -> int:
        times = read(call, call.args[2], 32) if call.args[2] else None
        with self._target(call, _AT, os.O_NOFOLLOW if call.args[3] & _AT_SYMLINK_NOFOLLOW else 0) as own:
            return checked(LIBC.utimensat(_AT_FDCWD, os.fsencode(own), times, 0))


def _fail(number: int, call: SystemCall) -> int:
    raise OSError(number, "")
