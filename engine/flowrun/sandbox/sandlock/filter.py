"""The seccomp program, which says of each system call whether it runs, fails, or waits for the launcher."""

import ctypes
import errno
import fcntl
import signal
import struct
from collections.abc import Iterable

from flowrun.sandbox.sandlock.kernel import AT_EMPTY_PATH, IS_X86, system_call
from flowrun.sandbox.sandlock.numbers import NUMBERS

_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_RUN, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16
_NATIVE = 0xC000003E if IS_X86 else 0xC00000B7
# Once the launcher has a call, no signal may cut it short, or what was done for it would be done twice.
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32

_REFUSED = """
    unshare setns chroot pivot_root mount umount2 open_tree ptrace process_vm_readv process_vm_writev
    pidfd_getfd bpf perf_event_open userfaultfd keyctl add_key request_key syslog quotactl quotactl_fd
    fanotify_init name_to_handle_at open_by_handle_at mq_open mq_unlink
    shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl personality
    swapon swapoff reboot sethostname setdomainname kexec_load init_module finit_module delete_module
    ioperm iopl acct lookup_dcookie nfsservctl io_uring_enter io_uring_register
"""
# Programs fall back from the new ones, and libc has stopped using the old ones.
_MISSING = "clone3 openat2 io_uring_setup getdents utime utimes futimesat"
_LAST_KNOWN = 451
"""A later call may name a file, so it seems to be missing."""
_NEW_NAMESPACES, _PR_SET_DUMPABLE, _PR_SET_PTRACER = 0x7E020000, 4, 0x59616D61
_LOCKING = (fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW, 36, 37, 38)
"""The last three are those for locks that belong to an open file."""
_REFUSED_IOCTLS = (
    *(0x5412, 0x541C),  # Typing into a terminal.
    # A file's flags, version, verity and encryption, which a descriptor that only reads can set.
    *(0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685, 0x800C6613),
    # Making and removing subvolumes and snapshots of btrfs, which Landlock does not see.
    *(0x50009400 + number for number in (1, 14, 15, 23, 24, 63)),
)


def install(answered: Iterable[str]) -> int:
    """Puts the filter on this process. Gives the descriptor on which its calls arrive."""
    refuse, missing = _FAIL | errno.EPERM, _FAIL | errno.ENOSYS
    code = _step(_LOAD, _ARCHITECTURE) + _step(_IF_EQUAL, _NATIVE, yes=1) + _step(_RETURN, missing)
    code += _step(_LOAD, _NUMBER) + _if(_IF_ABOVE, _LAST_KNOWN, missing)
    code += _for("clone", _argument(0) + _if(_IF_ANY_BIT, _NEW_NAMESPACES, refuse))
    code += _for("ioctl", _argument(1) + b"".join(_if(_IF_EQUAL, one, refuse) for one in _REFUSED_IOCTLS))
    # The launcher could no longer read the caller's memory, and nothing else can anyway.
    pretend = _if(_IF_EQUAL, _PR_SET_DUMPABLE, _FAIL)
    code += _for("prctl", _argument(0) + pretend + _if(_IF_EQUAL, _PR_SET_PTRACER, refuse))
    # This is how libc makes fstat, which names no file.
    for name, flags_at in (("newfstatat", 3), ("statx", 2)):
        code += _for(name, _argument(flags_at) + _if(_IF_ANY_BIT, AT_EMPTY_PATH, _RUN) + _step(_RETURN, _ASK))
    code += _for("rt_sigaction", _argument(0) + _if(_IF_EQUAL, signal.SIGCHLD, _ASK))
    code += _for("fcntl", _argument(1) + b"".join(_if(_IF_EQUAL, one, _ASK) for one in _LOCKING))
    # With no length, there is no address to judge.
    code += _for("sendto", _argument(5) + _if(_IF_ABOVE, 0, _ASK))
    for names, verdict in ((_REFUSED.split(), refuse), (_MISSING.split(), missing), (answered, _ASK)):
        code += b"".join(_if(_IF_EQUAL, NUMBERS[name], verdict) for name in names if name in NUMBERS)
    program = ctypes.create_string_buffer(code + _step(_RETURN, _RUN))
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(program))
    return system_call(NUMBERS["seccomp"], _SET_FILTER, _NEW_LISTENER | _WAIT_KILLABLE, header)


def _step(code: int, value: int, yes: int = 0, no: int = 0) -> bytes:
    return struct.pack("HBBI", code, yes, no, value)


def _argument(place: int) -> bytes:
    return _step(_LOAD, _ARGUMENTS + 8 * place)


def _if(test: int, value: int, verdict: int) -> bytes:
    return _step(test, value, no=1) + _step(_RETURN, verdict)


def _for(name: str, tests: bytes) -> bytes:
    """The call runs unless one of `tests` says otherwise."""
    return _step(_IF_EQUAL, NUMBERS[name], no=len(tests) // 8 + 1) + tests + _step(_RETURN, _RUN)
