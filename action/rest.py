"""GitHub's REST API, for this job's repository and with its token."""

import json
import os
import re
import time
from collections.abc import Iterator
from email.message import Message
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

_BOT = "github-actions[bot]"
_TRIES, _LONGEST_WAIT = 3, 120


class ApiError(Exception):
    def __init__(self, status: int | None, message: str) -> None:
        super().__init__(message)
        self.status = status


def call(method: str, path: str, body: dict[str, Any] | None = None) -> Any:
    return _request(method, _address(path), body)[0]


def own_comments(path: str) -> Iterator[dict[str, Any]]:
    """Those of a list that a workflow wrote. Anybody can write a comment that looks like one."""
    url: str | None = _address(f"{path}?per_page=100")
    while url:
        comments, headers = _request("GET", url, None)
        yield from (one for one in comments if (one["user"] or {}).get("login") == _BOT)
        following = re.search(r'<([^>]+)>; rel="next"', headers.get("link", ""))
        url = following[1] if following else None


def _address(path: str) -> str:
    return f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}/{path}"


def _request(method: str, url: str, body: dict[str, Any] | None, tries: int = _TRIES) -> tuple[Any, Message]:
    headers = {
        "Accept": "application/vnd.github+json",
        "Authorization": f"Bearer {os.environ['FLOWRUN_ACTION_TOKEN']}",
        "Content-Type": "application/json",
        "User-Agent": "flowrun",
        "X-GitHub-Api-Version": "2022-11-28",
    }
    data = None if body is None else json.dumps(body).encode()
    try:
        with urlopen(Request(url, data, headers, method=method), timeout=30) as response:
            return json.load(response), response.headers
    except HTTPError as error:
        said = error.read().decode(errors="replace")[:500]
        failure = ApiError(error.code, f"{method} {url} gave {error.code}: {said}")
        wait = _rate_limit(error, said)
    except (OSError, HTTPException, ValueError) as error:
        failure, wait = ApiError(None, f"{method} {url} failed: {error}"), None
    # A POST that failed on the way may still have been carried out.
    if wait is None and method != "POST" and (failure.status or 500) >= 500:
        wait = 1
    if wait is None or wait > _LONGEST_WAIT or tries == 1:
        raise failure
    time.sleep(wait)
    return _request(method, url, body, tries - 1)


def _rate_limit(error: HTTPError, said: str) -> float | None:
    """How many seconds to wait, if that is why it was refused."""
    if error.code not in (403, 429):
        return None
    if error.headers.get("retry-after", "").isdecimal():
        return float(error.headers["retry-after"])
    if error.headers.get("x-ratelimit-remaining") == "0":
        return max(1, float(error.headers["x-ratelimit-reset"]) - time.time())
    return 60 if "secondary rate limit" in said else None
