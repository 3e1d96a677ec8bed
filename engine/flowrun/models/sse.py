"""Server-sent events as plain JSON. The SDKs' readers build a model for each, at several times the CPU."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from flowrun.models.attempt import Attempt, Transient

if TYPE_CHECKING:
    import httpx2

_decode = json.JSONDecoder().decode


async def read_events(response: "httpx2.Response", attempt: Attempt, take: Callable[[Any], bool]) -> None:
    """Gives each event to `take`, which says whether it was more than a ping."""
    rest = b""
    try:
        attempt.answered(dict(response.headers.items()))
        async for chunk in response.aiter_bytes():
            *events, rest = (rest + chunk).replace(b"\r\n", b"\n").split(b"\n\n")
            advanced = False
            for event in events:
                advanced |= _give(event, take)
            if advanced:
                attempt.progress()
            else:
                attempt.ping()
    finally:
        await response.aclose()


def _give(event: bytes, take: Callable[[Any], bool]) -> bool:
    lines = event.decode(errors="replace").split("\n")
    data = "\n".join([line[5:] for line in lines if line.startswith("data:")]).strip()
    if not data or data == "[DONE]":
        return False
    try:
        return take(_decode(data))
    except (ValueError, RecursionError, LookupError, TypeError, AttributeError) as error:
        raise Transient(f"the stream held a malformed event ({type(error).__name__})") from None
