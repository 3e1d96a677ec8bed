"""Most files are small, plain and without a match. This rules them out for little more than opening them."""

import contextlib
import os
import signal
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flowrun.core.disk import READING
from flowrun.environment.files.walking import Changes

if TYPE_CHECKING:
    import regex

_SMALL = 100_000
_SECONDS = 0.5
_NUL, _RETURN = b"\0\r"


def sieve(paths: list[str], changes: Changes, expression: "regex.Pattern[str]") -> list[str]:
    """Those that may have a match. For a helper process, since it takes over a signal."""
    texts = [_plain_text(changes.get(path) or path) for path in paths]
    # One limit for all, since the regex package's own would cost more than most searches.
    with contextlib.suppress(TimeoutError), _cpu_limit(_SECONDS):
        return [
            path for path, text in zip(paths, texts, strict=True) if text is None or expression.search(text)
        ]
    return paths


def _plain_text(path: str) -> str | None:
    try:
        descriptor = os.open(path, READING)
        try:
            data = os.read(descriptor, _SMALL)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    is_plain = len(data) < _SMALL and data.isascii() and _NUL not in data and _RETURN not in data
    return data.decode() if is_plain else None


@contextlib.contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def interrupt(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
