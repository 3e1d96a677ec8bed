"""Offers a run's Control to the other processes of its user."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import ValidationError

from flowrun.core.errors import UsageError
from flowrun.record.runs import RunFiles
from flowrun.run.control import Control
from flowrun.run.steering.wire import LONGEST_LINE, Order, Receipt, address_of

# Clients that say nothing must not use up the run's descriptors, so the oldest makes way.
_MOST_CLIENTS = 32


@asynccontextmanager
async def serving(control: Control, files: RunFiles) -> AsyncIterator[str | None]:
    """Gives the cause if there can be no socket. The run is of use all the same."""
    desk, server, problem = _Desk(control), None, None
    try:
        files.lock.write_text(desk.token)
        files.socket.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener, address_of(files.socket) as address:
            listener.bind(address)
            files.socket.chmod(0o600)
            server = await asyncio.start_unix_server(desk.receive, sock=listener.dup(), limit=LONGEST_LINE)
    except OSError as error:
        problem = f"cannot make the socket {files.socket}: {error}"
    try:
        yield problem
    finally:
        if server:
            server.close()
        desk.close()
        with suppress(OSError):
            files.socket.unlink()


class _Desk:
    def __init__(self, control: Control) -> None:
        self.token = secrets.token_hex(16)
        self._control = control
        self._clients: list[asyncio.Task[None]] = []

    def receive(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._clients = [client for client in self._clients if not client.done()]
        if len(self._clients) >= _MOST_CLIENTS:
            self._clients.pop(0).cancel()
        self._clients.append(client := asyncio.create_task(self._serve(reader, writer)))
        client.add_done_callback(lambda _: writer.close())

    def close(self) -> None:
        for client in self._clients:
            client.cancel()

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            line = await reader.readline()
        except (OSError, ValueError):
            return
        writer.write(Receipt(error=self._obey(line)).model_dump_json().encode() + b"\n")

    def _obey(self, line: bytes) -> str | None:
        try:
            order = Order.model_validate_json(line)
            if not secrets.compare_digest(order.token.encode(), self.token.encode()):
                return "the run takes commands only from its own user"
            match order.verb:
                case "stop":
                    self._control.stop()
                case "stop_call":
                    self._control.stop_call(order.number)
                case "answer":
                    self._control.answer(order.number, order.text)
        except ValidationError:
            return "the run did not understand the command. Use the flowrun that started it"
        except UsageError as error:
            return str(error)
        return None
