"""Decides which requests the web view answers, and what a browser may do with the answers."""

import hmac
import re
from collections.abc import Awaitable, Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

# Any port will do, since an SSH tunnel may give it another. It is the name that DNS rebinding cannot forge.
_OWN_NAMES = ("127.0.0.1", "localhost")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # With no-referrer, a browser may give the page's own commands the origin "null".
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(token: str) -> Middleware:
    """The token is the start of every path. A cookie would also go to every other port of this machine."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if problem := _problem(request, token):
            raise web.HTTPForbidden(text=f"Refused: {problem}. Open the address that `flowrun ui` printed.\n")
        return await handler(request)

    return check


def _problem(request: web.Request, token: str) -> str | None:
    host = request.headers.get("Host", "")
    if host.partition(":")[0].lower() not in _OWN_NAMES:
        return "the request names another host"
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        return "the request comes from another origin"
    given = request.path.removeprefix("/").partition("/")[0]
    if not (given.isascii() and hmac.compare_digest(given, token)):
        return "the token is missing, or is that of an earlier `flowrun ui`"
    return None


def protect(html: str) -> Callable[[web.Request, web.StreamResponse], Awaitable[None]]:
    """Gives every response the policy that the page states for itself, and what only a header can add."""
    [stated] = re.findall(r'<meta http-equiv="Content-Security-Policy" content="([^"]+)">', html)
    policy = f"{stated}; frame-ancestors 'none'; require-trusted-types-for 'script'"

    async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
        response.headers.update({**_HEADERS, "Content-Security-Policy": policy})

    return add_headers
