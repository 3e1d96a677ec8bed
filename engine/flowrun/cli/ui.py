"""`flowrun ui`: the web view of all runs."""

import asyncio
import html
import os
import secrets
import signal
import socket
import stat
import tempfile
import threading
import webbrowser
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import click
from aiohttp import web

from flowrun.core.errors import UsageError
from flowrun.core.folders import state_home
from flowrun.serve.ui.server import application
from flowrun.views.terminal import line, stderr, stdout


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Default: any port that is free."
)
@click.option("--open", "opens", is_flag=True, help="Open the view in the browser.")
def command(*, port: int, opens: bool) -> None:
    """Watch and steer all runs in a browser.

    It listens on this machine alone, and prints its address. Whoever has that address can steer your runs.
    Ctrl-C ends the view, and no run.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise UsageError(
            f"cannot listen on port {port}: {cause}. Name another, or leave out --port"
        ) from None
    token = secrets.token_hex(16)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/"
    app = application(state_home(), token)
    # An agent may be able to read a file that takes the output, or the command line of a browser.
    to_file = stat.S_ISREG(os.fstat(1).st_mode)
    with listener, ExitStack() as stack:
        if opens or to_file:
            door = stack.enter_context(_door(address)).as_uri()

        def announce() -> None:
            stdout().lines([line(door if to_file else address)])
            stderr().lines(
                [line("Open that address, and keep it to yourself. Ctrl-C ends the view, and no run.")]
            )
            if opens:
                threading.Thread(target=_open, args=(door,), daemon=True).start()

        asyncio.run(_serve(app, listener, announce))


@contextmanager
def _door(address: str) -> Iterator[Path]:
    """A page that leads to the address. It lies in FLOWRUN_HOME, which no agent sees."""
    state_home().mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", dir=state_home(), prefix="ui-", suffix=".html") as file:
        print(f'<meta http-equiv="refresh" content="0; url={html.escape(address)}">', file=file, flush=True)
        yield Path(file.name)


def _open(door: str) -> None:
    if not webbrowser.open(door):
        stderr().lines([line("No browser could be started. Open the address yourself, or set BROWSER.")])


async def _serve(app: web.Application, listener: socket.socket, announce: Callable[[], None]) -> None:
    ended = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, ended.set)
    # The log of a request would hold the token.
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    await web.SockSite(runner, listener).start()
    # Only now does a signal end it in good order, and remove its door.
    announce()
    await ended.wait()
    await runner.cleanup()
