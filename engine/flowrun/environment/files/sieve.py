"""Most files are small, plain and without a match. This rules them out, so that few need a close look.

It is for helper processes, since it takes over a signal.
"""

import contextlib
import functools
import signal
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from flowrun.environment.files.listing.walking import Changes, Walk
from flowrun.environment.files.texts import KeptTexts, plain_text

if TYPE_CHECKING:
    import regex

_SECONDS = 1

_kept_texts = functools.cache(KeptTexts)


def sieve(paths: list[str], changes: Changes, expression: "regex.Pattern[str]") -> list[str]:
    """Those that may have a match."""
    texts = {path: plain_text(changes.get(path) or path) for path in paths}
    with contextlib.suppress(TimeoutError), _cpu_limit():
        return [path for path, text in texts.items() if text is None or expression.search(text)]
    return paths


def sieve_kept(
    walk: Walk, changes: Changes, expression: "regex.Pattern[str]", admits: Callable[[str], bool] | None
) -> Walk:
    """The walk less those files whose text this process keeps, and that have no match."""
    runs = [run[:-1].split("\0") for run in walk.runs]
    try:
        with _cpu_limit():
            runs = [list(filter(admits, paths)) for paths in runs] if admits else runs
        texts = _kept_texts().read(runs)
        with _cpu_limit():
            left = [
                path for path, text in texts if text is None or path in changes or expression.search(text)
            ]
    except TimeoutError:
        return walk
    return replace(walk, runs=[f"{path}\0" for path in left], ruled_out=len(texts) - len(left))


@contextlib.contextmanager
def _cpu_limit() -> Iterator[None]:
    """One limit for many searches, since the regex package's own would cost more than most of them."""

    def interrupt(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
