"""The flowrun command as a process of its own, for tests that signal or kill it.

It is forked from a server that has imported the SDK, which spares each test the seconds that this takes.
"""

import multiprocessing
import os
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path

from flowrun.cli.main import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        __name__,
        "flowrun.models.providers.claude",
        "flowrun.run.launch",
        "flowrun.cli.foreground",
        "flowrun.core.schemas",
    ]
)


class Forked:
    """Leaving its `with` block kills it, if it still runs."""

    def __init__(self, args, cwd, given, audit=None):
        """`given` has descriptors to use for its standard streams, by number. `audit` is an audit hook."""
        self._folder = tempfile.TemporaryDirectory()
        self._streams = [Path(self._folder.name, name) for name in ("stdout", "stderr")]
        # A Connection is how multiprocessing hands a descriptor over.
        given = {number: Connection(os.dup(descriptor)) for number, descriptor in given.items()}
        self._process = _CONTEXT.Process(
            target=_run, args=(args, cwd, dict(os.environ), self._streams, given, audit)
        )
        self._process.start()
        for connection in given.values():
            connection.close()
        self.pid = self._process.pid

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.join()
        self._folder.cleanup()

    @property
    def code(self):
        """None while it runs."""
        return self._process.exitcode

    def finish(self):
        """Waits for its end. Gives the exit code, and what it wrote to each stream."""
        self._process.join(60)
        return self.code, *(path.read_text() for path in self._streams)


def _run(args, cwd, environment, streams, given, audit):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    for number, connection in given.items():
        os.dup2(connection.fileno(), number)
    sys.argv[1:] = args
    # The old objects remember what their descriptors were.
    sys.stdin, sys.stdout, sys.stderr = os.fdopen(0), os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
    if audit:
        sys.addaudithook(audit)
    main()
