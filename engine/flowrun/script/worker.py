"""The interpreter process. Start-up is paid by every run, so it imports as little as it can.

In, with marshal: ("start", id, workflow, JSON), ("settle", id, JSON), ("clock", JSON), ("yield",).
Out: a 4-byte length, then the JSON array [kind, realm, id, cause, arguments].
Each workflow has a realm of its own, named by the id of the request that started it; the main one is 0.
"""

import marshal
import os
import resource
import time
from functools import partial
from io import BufferedReader

from flowrun.script.quickjs import Engine, Modules, Runtime, Thrown
from flowrun.script.watchdog import MEMORY_LIMIT, Watchdog

_PRELUDE = os.path.join(os.path.dirname(__file__), "prelude")
_STACK_LIMIT = 6 << 20
_ENTRY = "flowrun:main.js"
_URL_PARTS = ("href", "origin", "protocol", "username", "password", "host", "hostname", "port")


class Worker:
    def __init__(self, dukpy_folder: str, spin_seconds: float) -> None:
        self._engine = Engine(dukpy_folder)
        self._prelude = _read_prelude()
        self._watchdog = Watchdog(spin_seconds, self._halt)
        self._realms: dict[int, Runtime] = {}
        self._askers: dict[int, int] = {}
        self._waiting: dict[int, dict[int, None]] = {}
        self._ended: dict[int, bytes] = {}
        self._running = 0
        self._last_id = self._cause = 0
        self._clock = b"{}"

    def serve(self, incoming: BufferedReader) -> None:
        while True:
            kind, *rest = marshal.load(incoming)
            if kind == "clock":
                self._clock = rest[0]
            elif kind == "yield":
                self._watchdog.rest()
                self._write(b"idle", 0, b"[]")
            else:
                self._watchdog.watch()
                try:
                    (self._start if kind == "start" else self._settle)(*rest)
                    while self._ended:
                        self._end(next(iter(self._ended)))
                except Thrown:
                    # The prelude catches all that a script throws, unless there is no memory to do so.
                    self._write(b"halted", 0, b'["memory",""]')
                    return
                self._watchdog.yielded()

    def _start(self, realm: int, workflow: tuple[str, Modules], message: bytes) -> None:
        if realm and realm not in self._askers:
            return
        self._cause = realm
        name, modules = workflow
        code, imports = self._prelude[_ENTRY]
        modules = {**modules, **self._prelude, _ENTRY: (code, {**imports, "workflow": name})}
        runtime = self._realms[realm] = Runtime(self._engine, modules, partial(self._on_message, realm))
        self._waiting[realm] = {}
        stack = resource.getrlimit(resource.RLIMIT_STACK)[0] * 3 // 4
        # The watchdog, which no script can catch, mostly comes first. This refuses one huge allocation.
        runtime.set_limits(heap=MEMORY_LIMIT, stack=stack if 0 < stack < _STACK_LIMIT else _STACK_LIMIT)
        runtime.run(_ENTRY)
        runtime.connect(b"connect()")
        runtime.track_rejections(b"connectTracker()")
        self._deliver(realm, b"start", message)

    def _settle(self, request: int, outcome: bytes) -> None:
        if request in self._askers:
            realm = self._forget(request)
            self._cause = request
            self._deliver(realm, b"settle", b"%d,%b" % (request, outcome))

    def _deliver(self, realm: int, kind: bytes, arguments: bytes) -> None:
        self._running = realm
        runtime = self._realms[realm]
        runtime.send(b'["%b",%b,%b]' % (kind, self._clock, arguments))
        runtime.run_jobs()

    def _end(self, child: int) -> None:
        outcome = self._ended.pop(child)
        self._close(child)
        if outcome.startswith(b'{"error"'):
            self._write(b"threw", child, b"[%b]" % outcome)
        self._settle(child, outcome)

    def _close(self, realm: int) -> None:
        self._realms.pop(realm).close()
        for request in self._waiting.pop(realm):
            del self._askers[request]
            if request in self._realms:
                self._close(request)
            else:
                self._write(b"cancel", request, b"[]")

    def _forget(self, request: int) -> int:
        realm = self._askers.pop(request)
        del self._waiting[realm][request]
        return realm

    def _on_message(self, realm: int, kind: bytes, arguments: bytes) -> bytes | None:
        """`arguments` is a JSON array, which mostly goes on to the host unparsed."""
        if kind == b"request":
            request = self._last_id = self._last_id + 1
            self._askers[request] = realm
            self._waiting[realm][request] = None
            self._write(kind, request, arguments)
            return b"%d" % request
        if kind == b"cancel":
            request = int(arguments[1:-1])
            self._forget(request)
            self._write(kind, request, b"[]")
        elif kind == b"load":
            self._realms[realm].run("flowrun:" + arguments[2:-2].decode())
        elif kind == b"url":
            return _parse_url(arguments)
        elif kind == b"csv":
            return _parse_csv(arguments)
        elif kind == b"end" and realm:
            self._ended[realm] = arguments[1:-1]
        else:
            self._write(kind, 0, arguments)
            if kind in (b"end", b"halted"):
                os._exit(0)
        return None

    def _write(self, kind: bytes, request: int, arguments: bytes) -> None:
        body = b'["%b",%d,%d,%d,%b]' % (kind, self._running, request, self._cause, arguments)
        unsent = memoryview(len(body).to_bytes(4) + body)
        self._watchdog.begin_write(excused=kind == b"request")
        try:
            while unsent:
                unsent = unsent[os.write(1, unsent) :]
        except BrokenPipeError:
            os._exit(1)
        self._watchdog.end_write()

    def _halt(self, cause: bytes) -> None:
        """Called in the midst of the script, so the prelude can still see where it is."""
        try:
            self._realms[self._running].send(b'["halt",null,"%b"]' % cause)
        finally:
            self._write(b"halted", 0, b'["%b",""]' % cause)
            os._exit(0)


def _read_prelude() -> Modules:
    names = os.listdir(_PRELUDE)
    imports = {f"./{name}": f"flowrun:{name}" for name in names}
    modules = {}
    for name in names:
        with open(os.path.join(_PRELUDE, name), "rb") as file:
            modules[f"flowrun:{name}"] = (file.read(), imports)
    return modules


def _parse_url(arguments: bytes) -> bytes | None:
    import json

    import ada_url

    text, base, part, value = json.loads(arguments)
    try:
        url = ada_url.URL(text, base)
        if part:
            setattr(url, part, value)
    except ValueError:
        return None
    return json.dumps(
        {name: getattr(url, name) for name in (*_URL_PARTS, "pathname", "search", "hash")}
    ).encode()


def _parse_csv(arguments: bytes) -> bytes:
    import csv
    import io
    import json

    text, separator = json.loads(arguments)
    csv.field_size_limit(len(text) + 1)
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, line = [], 1
    try:
        for cells in reader:
            rows.append({"line": line, "cells": cells})
            line = reader.line_num + 1
    except csv.Error as error:
        return json.dumps({"problem": str(error), "line": line}).encode()
    return json.dumps({"rows": rows}).encode()


def main(incoming: BufferedReader, dukpy_folder: str, spin_seconds: float) -> None:
    os.setsid()
    os.environ["TZ"] = "UTC0"
    time.tzset()
    try:
        Worker(dukpy_folder, spin_seconds).serve(incoming)
    except EOFError:
        return
