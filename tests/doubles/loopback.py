"""Just enough of an HTTP/1.1 server to be cheap, and to misbehave on demand."""

import asyncio
import contextlib
import threading


class Connection:
    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer
        self._unsent = b""

    async def receive(self):
        first, *lines = (await self._reader.readuntil(b"\r\n\r\n")).decode("latin-1").strip().split("\r\n")
        headers = {name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
        return (
            first.split()[1],
            headers,
            await self._reader.readexactly(int(headers.get("content-length", 0))),
        )

    def begin(self, status, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._unsent = f"HTTP/1.1 {status} Status\r\n{lines}transfer-encoding: chunked\r\n\r\n".encode()

    def send(self, chunks, *, end=False):
        if self._writer.is_closing():
            raise ConnectionResetError
        framed = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in chunks)
        self._writer.write(self._unsent + framed + (b"0\r\n\r\n" if end else b""))
        self._unsent = b""

    async def abandoned(self):
        await self._reader.read()
        raise ConnectionResetError


class LoopbackServer:
    """Serves on 127.0.0.1 from a thread of its own. `handle` raises ConnectionError to hang up."""

    def __init__(self, port=0):
        self._port = port

    async def handle(self, connection, path, headers, data):
        raise NotImplementedError

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(30), "the server did not start"
        return self

    def __exit__(self, *exception):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(30)

    async def _serve(self, ready):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._talk, "127.0.0.1", self._port, backlog=4096, limit=1 << 20)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        ready.set()
        await self._closing.wait()
        server.close()

    async def _talk(self, reader, writer):
        connection = Connection(reader, writer)
        ended = (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.closing(writer), contextlib.suppress(*ended):
            while True:
                await self.handle(connection, *await connection.receive())
