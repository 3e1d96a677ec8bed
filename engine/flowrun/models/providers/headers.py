"""What a response's headers say about when to send again."""

import math
import re
import time
from collections.abc import Mapping
from datetime import datetime

# The limits are per minute, so a later reset only means that two clocks disagree.
_LONGEST_RESET = 60.0
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_REQUESTS = ("anthropic-ratelimit-requests-{}", "x-ratelimit-{}-requests")
_TOKENS = (
    "anthropic-ratelimit-tokens-{}",
    "anthropic-ratelimit-input-tokens-{}",
    "anthropic-ratelimit-output-tokens-{}",
    "x-ratelimit-{}-tokens",
)


def retry_after(headers: Mapping[str, str]) -> float | None:
    if (millis := _number(headers.get("retry-after-ms", ""))) is not None:
        return millis / 1000
    given = headers.get("retry-after", "")
    if (seconds := _number(given)) is not None:
        return seconds
    from email.utils import parsedate_to_datetime

    try:
        return max(0.0, parsedate_to_datetime(given).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def allowance(headers: Mapping[str, str]) -> tuple[float, float] | None:
    """How many more requests may be sent, and for how many seconds that holds."""
    found = []
    for name in (*_REQUESTS, *_TOKENS):
        left = _number(headers.get(name.format("remaining"), ""))
        if left is not None and (left == 0 or name in _REQUESTS):
            found.append((left, _until(headers.get(name.format("reset"), ""))))
    return min(found, key=lambda limit: (limit[0], -limit[1]), default=None)


def _until(reset: str) -> float:
    """Anthropic gives a time; OpenAI gives a length, such as "1m3.5s"."""
    try:
        seconds = datetime.fromisoformat(reset).timestamp() - time.time()
    except ValueError:
        parts = re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h)", reset)
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    return min(max(seconds, 0.0), _LONGEST_RESET)


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and number >= 0 else None
