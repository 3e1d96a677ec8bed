"""The web view's addresses. Every page is the same file, which asks for its data beside its own address."""

import asyncio
import os
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from flowrun.core.errors import FlowrunError
from flowrun.core.text import decode, printable
from flowrun.record.runs import RunFiles
from flowrun.run.steering.client import answer_question, stop_call, stop_run
from flowrun.serve.ui.guard import guard, protect
from flowrun.serve.ui.run_list import RunList
from flowrun.serve.ui.run_page import RunPage
from flowrun.views.page.html import page_html, page_json

_HERE = Path(__file__).parent
_SCRIPTS = ("live.js", "list.js", "controls.js", "main.js")
_RUNS_IN_MEMORY = 8


def application(home: Path, token: str) -> web.Application:
    script = "\n".join((_HERE / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    style = (_HERE / "ui.css").read_text(encoding="utf-8")
    # In a block, its names cannot clash with those of the page's parts.
    site = _Site(home, page_html("Runs", script=f"{{\n{script}}}", style=style, connect="'self'"))
    app = web.Application(middlewares=[guard(token), _errors_as_text])
    app.on_response_prepare.append(protect(site.html))
    run, number = f"/{token}/runs/{{run}}", "{number:[0-9]{1,15}}"
    app.add_routes(
        [
            web.get(f"/{token}", _add_slash),
            web.get(f"/{token}/", site.page),
            web.get(f"/{token}/news", site.list_news),
            web.get(run, _add_slash),
            web.get(f"{run}/", site.page),
            web.get(f"{run}/news", site.run_news),
            web.get(f"{run}/calls/{number}", site.details),
            web.post(f"{run}/search", site.search),
            web.post(f"{run}/stop", site.stop_run),
            web.post(f"{run}/calls/{number}/stop", site.stop_call),
            web.post(f"{run}/questions/{number}/answer", site.answer),
        ]
    )
    return app


class _Site:
    def __init__(self, home: Path, html: str) -> None:
        self.html = html
        self._home = home
        self._list = RunList(home)
        self._page_of = lru_cache(_RUNS_IN_MEMORY)(partial(RunPage, home))

    async def page(self, request: web.Request) -> web.Response:
        return web.Response(text=self.html, content_type="text/html")

    async def list_news(self, request: web.Request) -> web.Response:
        return await _reply(self._list.news, request.query.get("seen"))

    async def run_news(self, request: web.Request) -> web.Response:
        return await _reply(self._page_of(self._files(request).id).news, request.query.get("seen"))

    async def details(self, request: web.Request) -> web.Response:
        return await _reply(self._page_of(self._files(request).id).details, request.match_info["number"])

    async def search(self, request: web.Request) -> web.Response:
        terms = (await _text(request)).split("\n")
        return await _reply(self._page_of(self._files(request).id).search, terms)

    async def stop_run(self, request: web.Request) -> web.Response:
        return await _reply(stop_run, self._files(request))

    async def stop_call(self, request: web.Request) -> web.Response:
        return await _reply(stop_call, self._files(request), int(request.match_info["number"]))

    async def answer(self, request: web.Request) -> web.Response:
        files, question = self._files(request), int(request.match_info["number"])
        text = await _text(request)
        if "choice" in request.query:
            text = await asyncio.to_thread(self._page_of(files.id).choice, question, request.query["choice"])
        return await _reply(answer_question, files, question, text)

    def _files(self, request: web.Request) -> RunFiles:
        id = request.match_info["run"]
        if "/" in id or not os.path.isfile((files := RunFiles(self._home, id)).record):
            raise web.HTTPNotFound(text=printable(f'There is no run "{id}". It may have been removed.'))
        return files


async def _text(request: web.Request) -> str:
    return decode(await request.read(), "utf-8")


async def _reply(work: Callable[..., Any], *arguments: Any) -> web.Response:
    """Records and sockets block, so the work is done in a thread."""

    def respond() -> web.Response:
        data = work(*arguments)
        return web.Response(status=204) if data is None else web.json_response(text=page_json(data))

    return await asyncio.to_thread(respond)


async def _add_slash(request: web.Request) -> web.Response:
    raise web.HTTPFound(f"{request.rel_url.raw_path}/")


@web.middleware
async def _errors_as_text(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except FlowrunError as error:
        raise web.HTTPConflict(text=printable(str(error))) from None
