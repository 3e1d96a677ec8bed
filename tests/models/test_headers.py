import time
from email.utils import formatdate

import pytest

from flowrun.models.providers.headers import allowance, retry_after


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "9", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Thu, 01 Jan 2015 00:00:00 GMT"}, 0),
        *(({"retry-after": nonsense}, None) for nonsense in ("", "soon", "-1", "nan", "inf")),
    ],
)
def test_retry_after_is_read_in_each_form_and_nonsense_is_ignored(headers, seconds):
    assert retry_after(headers) == seconds


def test_retry_after_may_be_a_date():
    assert retry_after({"retry-after": formatdate(time.time() + 3600, usegmt=True)}) == pytest.approx(
        3600, abs=60
    )


@pytest.mark.parametrize(
    ("requests", "tokens", "allowed"),
    [
        (("3", "1.5s"), ("900", "20s"), (3, 1.5)),
        (("3", "20ms"), ("0", "0m7s"), (0, 7)),
        (("0", "6h"), ("", ""), (0, 60)),
    ],
)
def test_the_tightest_limit_decides_for_at_most_a_minute(requests, tokens, allowed):
    headers = {
        f"x-ratelimit-{part}-{limit}": value
        for limit, values in (("requests", requests), ("tokens", tokens))
        for part, value in zip(("remaining", "reset"), values, strict=True)
    }

    assert allowance(headers) == allowed
