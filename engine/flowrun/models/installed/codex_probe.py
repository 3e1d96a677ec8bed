"""A provider on loopback that answers nothing, and only notes which tools a request offers."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from secrets import token_hex
from typing import Any


@asynccontextmanager
async def probe() -> AsyncIterator[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Gives the settings that send a thread of Codex here, and each request's tools: a schema by name."""
    from aiohttp import web

    offered: list[dict[str, Any]] = []

    async def note(request: web.Request) -> web.Response:
        body = await request.json()
        # Newer models get their tools in an item of the input.
        offered.append(dict(tool for holder in (body, *body["input"]) for tool in _tools(holder)))
        return web.Response(status=400)

    secret = token_hex(16)
    app = web.Application(client_max_size=1 << 28)
    app.router.add_post(f"/{secret}/responses", note)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        provider = {
            "name": "flowrun",
            "base_url": f"http://127.0.0.1:{runner.addresses[0][1]}/{secret}",
            # With a token of its own, it is never sent the user's login.
            "experimental_bearer_token": "none",
            "request_max_retries": 0,
            "stream_max_retries": 0,
        }
        yield {"model_provider": "flowrun-probe", "model_providers.flowrun-probe": provider}, offered
    finally:
        await runner.cleanup()


def _tools(holder: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for tool in holder.get("tools") or ():
        if tool["type"] != "namespace":
            yield tool.get("name") or tool["type"], tool.get("parameters")
        else:
            prefix = "" if tool["name"] == "functions" else f"{tool['name']}."
            yield from ((prefix + name, schema) for name, schema in _tools(tool))
