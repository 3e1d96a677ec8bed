"""The browser has no network. Each of its requests stops here, and the engine makes it or refuses it."""

import asyncio
import base64
import contextlib
import time
from http import HTTPStatus
from typing import Any

from playwright.async_api import CDPSession
from playwright.async_api import Error as BrowserError
from yarl import URL

from flowrun.core.errors import Refused, ToolError
from flowrun.core.text import shorten, well_formed
from flowrun.core.tool_results import Refusal
from flowrun.environment.base import LayerGone
from flowrun.policy.grants import Grant
from flowrun.tools.base import ToolContext
from flowrun.tools.browser.files import FILES_HOST, MOST_BYTES, FileSite
from flowrun.tools.web.access import LOOPBACK_NAMES, Url, addresses_of, missing_grant
from flowrun.tools.web.client import Client, Response

ONLY_GET = "only GET requests are made"
_MOST_REQUESTS = 2000
_QUIET_SECONDS = 0.4
# The engine's client has its own encodings and connections. The others turn a GET into another method.
_NOT_SENT = ("accept-encoding", "connection", "host", "upgrade", "x-http-method", "x-method-override")
_NOT_PASSED_BACK = ("content-encoding", "content-length", "transfer-encoding", "alt-svc")
_PHRASES = {status.value: status.phrase for status in HTTPStatus}


class Ungranted(Refused):
    """Nobody has allowed the request's host, though the user might."""

    def __init__(self, url: Url, needed: Grant) -> None:
        super().__init__(f"it needs the grant {needed}", grant=str(needed))
        self.url = url


class Tunnels:
    """The ways into servers that the agent left running in its sandbox."""

    def __init__(self, context: ToolContext, stack: contextlib.AsyncExitStack) -> None:
        self._context = context
        self._stack = stack
        self._ports: dict[int, int | None] = {}
        self._opening = asyncio.Lock()

    async def port_for(self, url: Url) -> int | None:
        if url.host not in LOOPBACK_NAMES:
            return None
        async with self._opening:
            if url.port not in self._ports:
                self._ports[url.port] = None
                try:
                    tunnel = self._context.environment.tunnel(url.port)
                    self._ports[url.port] = await self._stack.enter_async_context(tunnel)
                except ToolError as error:
                    if isinstance(error, LayerGone):
                        raise
            return self._ports[url.port]


class Gate:
    def __init__(self, context: ToolContext, client: Client, files: FileSite | None, tunnels: Tunnels | None):
        self.blocked: list[str] = []
        self.refusal: Refusal | None = None
        """The first that a grant would lift."""
        self.main_frame = ""
        self.failure: asyncio.Future[ToolError] = asyncio.Future()
        """Why the page itself, or a page that it led to, was not given."""
        self._context = context
        self._client = client
        self._files = files
        self._tunnels = tunnels
        self._tasks: set[asyncio.Task[None]] = set()
        self._count = 0
        self._last_active = time.monotonic()

    async def attach(self, session: CDPSession) -> None:
        """`session` is the whole browser's, which also sees workers, pop-ups and each step of a redirect."""

        def paused(event: dict[str, Any]) -> None:
            task = asyncio.create_task(self._answer(session, event))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

        session.on("Fetch.requestPaused", paused)
        await session.send("Fetch.enable", {"patterns": [{"urlPattern": "*"}]})

    async def quiet(self, seconds: float) -> None:
        """Returns when the page has asked for nothing for a moment, or after `seconds`."""
        self._last_active = time.monotonic()
        deadline = self._last_active + seconds
        while (now := time.monotonic()) < deadline and (
            self._tasks or now < self._last_active + _QUIET_SECONDS
        ):
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def block(self, request: str, reason: str) -> None:
        self.blocked.append(f"{shorten(request, 200)}: {reason}")

    async def _answer(self, session: CDPSession, event: dict[str, Any]) -> None:
        request = event["request"]
        try:
            method, reply = "Fetch.fulfillRequest", _fulfilment(await self._get(request))
        except ToolError as error:
            is_page = event["resourceType"] == "Document" and event["frameId"] == self.main_frame
            if is_page and not self.failure.done():
                self.failure.set_result(error)
            if isinstance(error, Refused):
                reason = str(error).removeprefix(f"cannot open {request['url']}: ")
                self.block(f"{request['method']} {request['url']}", reason)
                if error.grant and not self.refusal:
                    self.refusal = Refusal(cause=self.blocked[-1], grant=error.grant)
            why = "BlockedByClient" if isinstance(error, Refused) else "Failed"
            method, reply = "Fetch.failRequest", {"errorReason": why}
        with contextlib.suppress(BrowserError):
            await session.send(method, {"requestId": event["requestId"], **reply})
        self._last_active = time.monotonic()

    async def _get(self, request: dict[str, Any]) -> Response:
        self._count += 1
        if request["method"] != "GET":
            raise _refusal(request["url"], ONLY_GET)
        if self._count > _MOST_REQUESTS:
            raise _refusal(request["url"], f"a page may make at most {_MOST_REQUESTS} requests")
        url, policy = Url.parse(request["url"]), self._context.policy
        if self._files and url.host == FILES_HOST:
            return await self._files.get(url)
        headers = {
            key: value for key, value in request["headers"].items() if not key.lower().startswith(_NOT_SENT)
        }
        if self._tunnels and (port := await self._tunnels.port_for(url)):
            entrance = Url.parse(str(URL(url.href, encoded=True).with_host("127.0.0.1").with_port(port)))
            headers["Host"] = f"{url.host}:{url.port}"
            response = await self._client.get(entrance, ["127.0.0.1"], headers, MOST_BYTES)
        elif needed := missing_grant(url, policy):
            raise Ungranted(url, needed)
        elif self._context.pages is not None:
            raise _refusal(url.href, "a test of a workflow has no web")
        else:
            response = await self._client.get(url, await addresses_of(url, policy), headers, MOST_BYTES)
        if response.truncated:
            raise _refusal(url.href, f"it is larger than {MOST_BYTES >> 20} MiB")
        return response


def _refusal(url: str, cause: str) -> Refused:
    return Refused(f"cannot open {url}: {cause}")


def _fulfilment(response: Response) -> dict[str, Any]:
    # For an error with no body, the browser would show a page of its own.
    body = response.body or (b" " if response.status >= 400 else b"")
    return {
        "responseCode": response.status,
        "responsePhrase": _PHRASES.get(response.status, "Unknown"),
        "responseHeaders": [
            {"name": name, "value": well_formed(value)}
            for name, value in response.headers
            if name.lower() not in _NOT_PASSED_BACK
        ],
        "body": base64.b64encode(body).decode(),
    }
