"""What a test can have the API double answer: replies, errors and faults."""

import random
from dataclasses import dataclass, field, replace

ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


@dataclass
class Answer:
    content: list
    stop_reason: str = "end_turn"
    delay: float = 0
    """Seconds before the response starts."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    usage: dict = field(default_factory=dict)
    """Further fields of the last usage report."""
    headers: dict = field(default_factory=dict)
    thinking: str | None = ""
    """The text of the signed thinking block that comes first; None for no such block."""
    piece: int = 24
    """Characters in each delta."""
    fault: str | None = None
    """What happens half-way through the stream."""
    fault_status: int = 529
    gap: float = 0
    """Seconds between events."""
    pings: float = 0
    """Seconds of nothing but pings, half-way through."""


@dataclass
class Error:
    status: int
    message: str
    type: str
    code: str | None = None
    headers: dict = field(default_factory=dict)
    delay: float = 0


class HangUp:
    """The connection closes with no response."""

    delay = 0


class RawInput(str):
    """A tool's input as the very text to stream, which need not be JSON."""


def blocks(*content, **options):
    return Answer(list(content), **options)


def text(words, **options):
    return blocks({"type": "text", "text": words}, **options)


def tools(*calls, **options):
    uses = [{"type": "tool_use", "name": name, "input": given} for name, given in calls]
    return blocks(*uses, **{"stop_reason": "tool_use", **options})


def tool(name, /, **given):
    return tools((name, given))


def result(value, **options):
    """Calls the result tool. A value that is not an object travels as `{value}`, as its schema says."""
    return tools(
        ("StructuredOutput", value if isinstance(value, dict | RawInput) else {"value": value}), **options
    )


def error(status, message=None, *, type=None, code=None, retry_after=None, headers=None, delay=0):
    type = type or ERROR_TYPES.get(status, "api_error")
    waits = {} if retry_after is None else {"retry-after": str(retry_after)}
    return Error(status, message or type.replace("_", " "), type, code, {**waits, **(headers or {})}, delay)


def quota():
    return error(429, "You have reached your spend limit", code="enforced_spend_limit_reached")


def overflow():
    return error(400, "prompt is too long: 1000123 tokens > 1000000 maximum")


def hang_up():
    return HangUp()


def drop(reply=None):
    """The connection breaks half-way."""
    return _faulty(reply, fault="drop")


def cut_short(reply=None):
    """The stream ends cleanly half-way, with no stop reason."""
    return _faulty(reply, fault="cut_short")


def stall(reply=None):
    """The stream goes silent half-way, until the client hangs up."""
    return _faulty(reply, fault="stall")


def linger(reply):
    """The whole reply arrives, and the connection then stays open."""
    return _faulty(reply, fault="linger")


def error_event(reply=None, *, status=529):
    """An error comes half-way, after the 200."""
    return _faulty(reply, fault="error_event", fault_status=status)


def drip(reply, gap):
    return _faulty(reply, gap=gap)


def pings(reply, seconds):
    return _faulty(reply, pings=seconds)


def _faulty(reply, **changes):
    return replace(reply or text("an answer that never arrives whole"), **changes)


def default_reply(request):
    return error(400, "the prompt was refused") if "REFUSE-ME" in request.prompt else text("ok")


def in_turn(*replies):
    """A reply function that gives these, one for each request, and then the last one again."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def flaky(reply=default_reply, *, rate=0.2, seed=0):
    """A reply function that fails `rate` of all requests, taking each way to fail in turn."""
    chance, turn = random.Random(seed), 0
    faults = (
        error(429, headers={"retry-after-ms": "50"}),
        error(529),
        error(500),
        error(503),
        error(408),
        hang_up(),
        drop(),
        cut_short(),
        error_event(),
        stall(),
    )

    def answer(request):
        nonlocal turn
        if chance.random() >= rate:
            return reply(request)
        turn += 1
        return faults[turn % len(faults)]

    return answer
