"""The first process in a sandbox. It starts commands, and ends them all when flowrun is gone.

It runs on its own, with the standard library alone, and has no more rights than its commands. Standard
input is a socket. Each message there carries descriptors: a channel for one request and its reply, and for
a command its three streams. A request is marshalled, and a reply is a Python literal.

Every sandbox pays for its start, which json, signal, socket and contextlib would more than double.
"""

import _signal as signal  # type: ignore[import-not-found]
import _socket as socket
import ctypes
import marshal
import os
import resource
import select
import struct
import sys
import time

_MAX_FILE_BYTES = 8 << 30
_PR_SET_DUMPABLE, _PR_SET_CHILD_SUBREAPER = 4, 36
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF, _SCOPE_ABSTRACT_SOCKETS = 444, 446, 1


class _Ignoring:
    def __init__(self, *errors: type[Exception]) -> None:
        self._errors = errors

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: object, __: object) -> bool:
        return isinstance(error, self._errors)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def end_descendants() -> None:
    """Kills children until none is left; their own children take their place."""
    while sys.platform == "linux" and (children := children_by_parent().get(os.getpid())):
        for pid in children:
            with _Ignoring(OSError):
                os.kill(pid, signal.SIGKILL)
        with _Ignoring(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        time.sleep(0.005)


def children_by_parent() -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with _Ignoring(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            parent = int(file.read().rpartition(b")")[2].split()[1])
            found.setdefault(parent, []).append(int(name))
    return found


def _shut_out_host() -> None:
    """The host's abstract sockets come with its network. Linux 6.12 can keep them out of reach."""
    libc = ctypes.CDLL(None)
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)
    rules = struct.pack("QQQ", 0, 0, _SCOPE_ABSTRACT_SOCKETS)
    if (ruleset := libc.syscall(_LANDLOCK_CREATE_RULESET, rules, len(rules), 0)) >= 0:
        libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)


def _spawn(
    argv: list[str], cwd: str, environment: dict[str, str], open_files: int, streams: list[int]
) -> int:
    if pid := os.fork():
        return pid
    subject = cwd
    try:
        os.setpgid(0, 0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, 1024)
        signal.set_wakeup_fd(-1)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGTERM):
            signal.signal(ignored, signal.SIG_DFL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if open_files:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
            )
        with _Ignoring(ValueError):
            resource.setrlimit(resource.RLIMIT_FSIZE, (_MAX_FILE_BYTES, _MAX_FILE_BYTES))
        os.chdir(cwd)
        subject = argv[0]
        os.execvpe(subject, argv, environment)
    except OSError as error:
        os.write(2, os.fsencode(f"{subject}: {error.strerror}\n"))
        os._exit(127 if isinstance(error, FileNotFoundError) else 126)
    finally:
        os._exit(126)


def _dial(port: int) -> socket.socket:
    try:
        return _connect(socket.AF_INET, "127.0.0.1", port)
    except OSError:
        return _connect(socket.AF_INET6, "::1", port)


def _connect(family: int, host: str, port: int) -> socket.socket:
    made = socket.socket(family)
    made.settimeout(5)
    made.connect((host, port))
    return made


def _reply(channel: socket.socket, descriptors: list[int], **message: object) -> None:
    attached = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", one)) for one in descriptors]
    with _Ignoring(OSError):
        channel.sendmsg([ascii(message).encode()], attached)
    channel.close()


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


class Supervisor:
    def __init__(self) -> None:
        self._running: dict[int, socket.socket] = {}
        self._killed: set[int] = set()
        self._groups: set[int] = set()

    def serve(self) -> None:
        control = socket.socket(fileno=0)
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        control.send(b"!")
        while True:
            watched = {one.fileno(): pid for pid, one in self._running.items() if pid not in self._killed}
            ready = select.select([0, woken, *watched], [], [])[0]
            for pid in (watched[one] for one in ready if one in watched):
                self._killed.add(pid)
                _signal_group(pid, signal.SIGKILL)
                os.kill(pid, signal.SIGKILL)
            if woken in ready:
                os.read(woken, 4096)
                self._reap()
            if 0 in ready:
                message, attached, _, _ = control.recvmsg(1, socket.CMSG_LEN(4 * 4))
                if not message:
                    return
                channel, *streams = memoryview(attached[0][2]).cast("i")
                self._answer(socket.socket(fileno=channel), streams)

    def _answer(self, channel: socket.socket, streams: list[int]) -> None:
        try:
            with open(channel.fileno(), "rb", closefd=False) as incoming:
                request = marshal.load(incoming)
            if "argv" in request:
                pid = _spawn(**request, streams=streams)
                self._running[pid] = channel
                self._groups.add(pid)
            else:
                made = _dial(request["port"]) if "port" in request else socket.socket(request["family"])
                _reply(channel, [made.fileno()])
                made.close()
        except (OSError, ValueError, EOFError) as error:
            _reply(channel, [], error=str(error))
        finally:
            for stream in streams:
                os.close(stream)

    def _reap(self) -> None:
        ended, busy = {}, True
        try:
            while (found := os.waitpid(-1, os.WNOHANG))[0]:
                ended[found[0]] = os.waitstatus_to_exitcode(found[1])
        except ChildProcessError:
            busy = False
        self._groups = {group for group in self._groups if group in self._running or _signal_group(group, 0)}
        for pid in ended.keys() & self._running.keys():
            self._killed.discard(pid)
            code = ended[pid] if ended[pid] >= 0 else 128 - ended[pid]
            _reply(self._running.pop(pid), [], code=code, busy=busy or _signal_group(pid, 0))

    def end(self) -> None:
        for group in self._groups:
            _signal_group(group, signal.SIGKILL)
        # The end of a namespace's first process is that of all the others.
        if os.getpid() != 1:
            end_descendants()


def main() -> None:
    # A command's `pkill python` is not meant for this process.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    adopt_orphans()
    # Should the machine run out of memory after all, the kernel ends a command first.
    with _Ignoring(OSError), open("/proc/self/oom_score_adj", "wb") as score:
        score.write(b"1000")
    if sys.platform == "linux" and os.getpid() == 1:
        _shut_out_host()
    supervisor = Supervisor()
    try:
        supervisor.serve()
    finally:
        supervisor.end()


if __name__ == "__main__":
    main()
    os._exit(0)
