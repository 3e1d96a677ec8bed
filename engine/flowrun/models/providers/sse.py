"""Server-sent events as plain JSON. The SDKs' readers build a model for each, at several times the CPU."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2

from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.errors import ServerError

_LINGER_SECONDS = 0.5
_decode = json.JSONDecoder().decode


class LastEvent(Exception):
    """Raised by a reader whose stream ends with an event that it must read."""


async def read_events(response: httpx2.Response, exchange: Exchange, take: Callable[[Any], bool]) -> None:
    """Gives each event to `take`, which says whether it was more than a ping."""
    rest, began = b"", False
    try:
        exchange.answered(dict(response.headers.items()))
        chunks = response.aiter_bytes()
        async for chunk in chunks:
            *events, rest = (rest + chunk).replace(b"\r\n", b"\n").split(b"\n\n")
            advanced = False
            for event in events:
                data = _data(event)
                if data == "[DONE]" or event.startswith(b"event: message_stop"):
                    raise LastEvent
                advanced |= bool(data) and _give(data, take)
            began |= advanced
            (exchange.progress if advanced else exchange.ping)()
    except LastEvent:
        exchange.progress()
        await _drain(chunks)
        return
    finally:
        await response.aclose()
    kind = response.headers.get("content-type", "").partition(";")[0]
    if not began and kind in ("text/html", "application/json"):
        # Asking again would get the same, and might be billed each time.
        raise ServerError(f"{kind} in place of a stream: {rest[:500].decode(errors='replace')}", 200)


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    """A connection that was read to its end can be used again, but a proxy may hold it open."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_SECONDS):
            async for _ in chunks:
                pass


def _data(event: bytes) -> str:
    lines = event.decode(errors="replace").split("\n")
    return "\n".join([line[5:] for line in lines if line.startswith("data:")]).strip()


def _give(data: str, take: Callable[[Any], bool]) -> bool:
    try:
        return take(_decode(data))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise Transient(f"the stream held a malformed event ({type(error).__name__})") from None
