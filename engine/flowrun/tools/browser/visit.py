"""Drives a headless Chromium for one screenshot. Importing this imports Playwright."""

import asyncio
import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from playwright.async_api import Browser, ConsoleMessage, Page, async_playwright
from playwright.async_api import Error as BrowserError
from playwright.async_api import Response as BrowserResponse
from playwright.async_api import TimeoutError as BrowserTimeout

from flowrun.core.errors import DidNotStart, ToolError
from flowrun.core.text import count, shorten, well_formed
from flowrun.core.tool_results import Refusal
from flowrun.policy.grants import Grant
from flowrun.tools.base import ToolContext
from flowrun.tools.browser.files import FileSite
from flowrun.tools.browser.gate import ONLY_GET, Gate, Tunnels, Ungranted
from flowrun.tools.browser.pixels import MOST_CANVASES, VIEWPORT, look
from flowrun.tools.web.access import Url, admit
from flowrun.tools.web.client import Client
from flowrun.workspace.locks import locked

_FLAGS = (
    # What the gate does not see (WebSockets, WebRTC, prefetched names) has nowhere to go: no name or
    # address resolves, not even that of the proxy through which everything must pass.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--proxy-server=http://nowhere.invalid",
    "--proxy-bypass-list=<-loopback>",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
    "--disable-background-networking",
    # The headless shell would otherwise put every site's frames in one process.
    "--site-per-process",
    # WebGL with no graphics card.
    "--enable-unsafe-swiftshader",
)
_PASSED_ON = ("PATH", "LANG", "LD_LIBRARY_PATH", "FONTCONFIG_PATH", "FONTCONFIG_FILE")
_SECONDS = 120
_LOAD_SECONDS = 20
_QUIET_SECONDS = 5
_SECOND_LOOK_SECONDS = 1.5
_MOST_LINES = 30
_OUR_DOING = re.compile(r"net::ERR_BLOCKED_BY_CLIENT|net::ERR_PROXY_CONNECTION_FAILED")
_SOCKET = re.compile(r"WebSocket connection to '(.*)' failed")


class Shot(TypedDict):
    url: str
    status: int
    path: str
    consoleErrors: list[str]
    blank: bool
    blankCanvases: list[str]
    blocked: list[str]
    """What the page asked for and was not given, each with the reason."""


class Rendering(NamedTuple):
    shot: Shot
    png: bytes
    refusal: Refusal | None


async def capture(target: str, program: str, context: ToolContext) -> Rendering:
    if re.match(r"(localhost|127\.0\.0\.1):\d+(/|$)", target):
        target = f"http://{target}"
    is_url = re.match(r"(?!file:)[a-z][a-z0-9+.-]*://", target, re.IGNORECASE)
    async with contextlib.AsyncExitStack() as stack:
        files = None if is_url else await FileSite.of(target, context)
        url = files.url if files else Url.parse(target)
        tunnels = Tunnels(context, stack)
        is_own = files is not None or await tunnels.port_for(url) is not None
        if not is_own:
            await admit(url, context)
        elif not context.policy.held("web"):
            await context.require(Grant("web"), f"open {shorten(target, 200)} in a browser")
        client = await stack.enter_async_context(contextlib.aclosing(Client(cookies=False)))
        while True:
            # A stranger's page is given no way into the agent's files or servers.
            gate = Gate(context, client, files, tunnels if is_own else None)
            try:
                return await _capture(url, program, gate, context)
            except Ungranted as redirect:
                # Asked with the browser closed, since a person may take longer than a page will wait.
                await admit(redirect.url, context)


async def _capture(url: Url, program: str, gate: Gate, context: ToolContext) -> Rendering:
    folder = context.policy.places.artifacts
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One browser at a time for each run: sixteen at once would starve each other into looking blank.
        async with locked(folder), _browser(program, context) as browser, asyncio.timeout(_SECONDS):
            await gate.attach(await browser.new_browser_cdp_session())
            page = await browser.new_page(viewport=VIEWPORT, accept_downloads=False)
            return await _Visit(page, gate, folder).run(url)
    except (TimeoutError, BrowserTimeout):
        raise ToolError(f"cannot take a screenshot of {url.href}: the page does not respond") from None
    except (BrowserError, OSError) as error:
        raise ToolError(f"cannot take a screenshot of {url.href}: {_cause(error)}") from None
    finally:
        await gate.close()


def _cause(error: Exception) -> str:
    return re.sub(r"^\w+\.\w+: ", "", str(error).partition("\n")[0])


@contextlib.asynccontextmanager
async def _browser(program: str, context: ToolContext) -> AsyncIterator[Browser]:
    passed = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="flowrun-browser-", ignore_cleanup_errors=True) as home:
        async with async_playwright() as playwright:
            launch = partial(
                playwright.chromium.launch,
                executable_path=program,
                args=_FLAGS,
                env={"HOME": home, **passed},
                handle_sigint=False,
            )
            browser = None
            # Chromium's own sandbox does not start for root, nor in most containers.
            if os.geteuid():
                with contextlib.suppress(BrowserError):
                    browser = await launch(chromium_sandbox=True)
            if browser is None:
                try:
                    browser = await launch(chromium_sandbox=False)
                except BrowserError as error:
                    raise DidNotStart(
                        f"the browser {program} did not start: {_cause(error)}. "
                        "Mend it, or name another in FLOWRUN_CHROMIUM"
                    ) from None
                context.host.warn("Chromium's own sandbox does not work here, so screenshots run without it")
            try:
                yield browser
            finally:
                await browser.close()


class _Visit:
    def __init__(self, page: Page, gate: Gate, folder: Path) -> None:
        self._folder = folder
        self._page = page
        self._gate = gate
        self._status = 0
        self._errors: list[str] = []
        page.on("response", self._on_response)
        page.on("console", self._on_console)
        page.on(
            "pageerror", lambda error: self._errors.append(f"Uncaught {error.name or ''}: {error.message}")
        )

    async def run(self, url: Url) -> Rendering:
        """Ends at once if the page, or one that it moves on to, cannot be had."""
        visit, failure = asyncio.create_task(self._visit(url)), self._gate.failure
        try:
            either: list[asyncio.Future[Any]] = [visit, failure]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            visit.cancel()
            await asyncio.gather(visit, return_exceptions=True)
        if failure.done():
            raise failure.result()
        return visit.result()

    async def _visit(self, url: Url) -> Rendering:
        page, gate = self._page, self._gate
        frames = await (await page.context.new_cdp_session(page)).send("Page.getFrameTree")
        gate.main_frame = frames["frameTree"]["frame"]["id"]
        await page.goto(url.href + url.fragment, wait_until="commit", timeout=0)
        with contextlib.suppress(BrowserTimeout):
            await page.wait_for_load_state("load", timeout=_LOAD_SECONDS * 1000)
        await gate.quiet(_QUIET_SECONDS)
        try:
            seen = await look(page)
        except BrowserTimeout:
            raise
        except BrowserError:
            seen = None
        if seen is None or seen.blank or seen.blank_canvases:
            # It may only be slow to draw, or on its way to another page.
            await asyncio.sleep(_SECOND_LOOK_SECONDS)
            seen = await look(page)
        if seen.unchecked_canvases:
            gate.block(f"{seen.unchecked_canvases} more canvases", f"only {MOST_CANVASES} are looked at")
        path = self._folder / f"screenshot-{hashlib.sha256(seen.png).hexdigest()[:12]}.png"
        await asyncio.to_thread(path.write_bytes, seen.png)
        shot = Shot(
            url=page.url if page.url.startswith("http") else url.href,
            status=self._status,
            path=str(path),
            consoleErrors=_brief(self._errors),
            blank=seen.blank,
            blankCanvases=[shorten(well_formed(name), 200) for name in seen.blank_canvases],
            blocked=_brief(gate.blocked),
        )
        return Rendering(shot, seen.png, gate.refusal)

    def _on_response(self, response: BrowserResponse) -> None:
        if response.request.is_navigation_request() and response.frame == self._page.main_frame:
            self._status = response.status

    def _on_console(self, message: ConsoleMessage) -> None:
        source = message.location["url"]
        if message.type not in ("error", "assert") or source.endswith("/favicon.ico"):
            return
        if socket := _SOCKET.match(message.text):
            self._gate.block(f"WebSocket {socket[1]}", ONLY_GET)
        elif not _OUR_DOING.search(message.text):
            self._errors.append(f"{shorten(message.text, 300)} ({source})" if source else message.text)


def _brief(lines: list[str]) -> list[str]:
    distinct = [shorten(well_formed(line), 500) for line in dict.fromkeys(lines)]
    left_out = len(distinct) - _MOST_LINES
    return distinct if left_out <= 0 else [*distinct[:_MOST_LINES], f"and {count(left_out, 'other')}"]
