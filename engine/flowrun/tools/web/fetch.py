"""WebFetch, and flow.fetch: one page, by GET."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypedDict

from flowrun.core.errors import ToolError
from flowrun.core.importing import import_late
from flowrun.core.processes.pool import HelperPool
from flowrun.core.text import decode, well_formed
from flowrun.core.tool_results import Sighting, ToolResult
from flowrun.tools.base import STRING, ToolContext, tool_spec
from flowrun.tools.web.access import Url, addresses_of, admit
from flowrun.tools.web.markdown import to_markdown

if TYPE_CHECKING:
    from flowrun.tools.web.client import Response

_MOST_BYTES = 5 << 20
_MOST_REDIRECTS = 10
_SHOWN_AT_ONCE = 30_000
_HEADERS = {"User-Agent": "flowrun", "Accept": "text/html, text/markdown, text/plain, */*;q=0.8"}
_HTML = ("text/html", "application/xhtml+xml")
_BINARY = re.compile(r"(image/(?!svg)|audio/|video/|font/|application/pdf)")


class Page(TypedDict):
    url: str
    """After redirects."""
    status: int
    contentType: str
    text: str
    """Empty if the body is not text."""
    truncated: bool


class WebFetch:
    spec = tool_spec(
        "WebFetch",
        "GETs a URL and gives its text, HTML as Markdown. A long page comes in parts.",
        required={"url": STRING},
        optional={
            "prompt": {"type": "string", "description": "Unused: you get the page itself"},
            "offset": {"type": "integer", "minimum": 0, "description": "First character to give"},
        },
    )

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        asked, start = arguments["url"], int(arguments.get("offset") or 0)
        page = await fetch_page(asked, context)
        text, status = page["text"], page["status"]
        if start and start >= len(text):
            raise ToolError(f"offset {start} is past the end: {page['url']} has {len(text)} characters")
        end = start + _SHOWN_AT_ONCE
        shown = text[start:end]
        parts = [f"HTTP {status} {page['url']}", shown or f"[No text. Type: {page['contentType'] or 'none'}]"]
        if end < len(text):
            parts.append(f"[Characters {start} to {end} of {len(text)}. Go on with offset={end}]")
        elif page["truncated"] and text:
            parts.append(f"[The page goes on, but only its first {_MOST_BYTES >> 20} MiB can be read]")
        urls = dict.fromkeys([asked, page["url"]])
        seen = [Sighting(kind="url", source=url, text=shown, code=status) for url in urls]
        return ToolResult(text="\n\n".join(parts), seen=seen, is_error=status >= 400)


async def fetch_page(url: str, context: ToolContext) -> Page:
    """Any status is a result. Raises ToolError if there is no answer, and Refused or Suspend for a grant."""
    target = Url.parse(url)
    await admit(target, context)
    if context.pages is not None:
        return await _stand_in(target, context.pages, context.helpers)
    target, response = await _follow(target, context)
    content_type = response.header("content-type")
    media_type = well_formed(content_type.partition(";")[0].strip().lower())
    text = "" if _BINARY.match(media_type) else await asyncio.to_thread(_text_of, response.body, content_type)
    if media_type in _HTML or (not media_type and text.lstrip().startswith("<")):
        text = await to_markdown(text, target.href, context.helpers)
    return Page(
        url=target.href,
        status=response.status,
        contentType=media_type,
        text=text,
        truncated=response.truncated,
    )


async def _follow(url: Url, context: ToolContext) -> "tuple[Url, Response]":
    await import_late("flowrun.tools.web.client")
    from flowrun.tools.web.client import Client

    first = url
    async with aclosing(Client(cookies=True)) as client:
        for _ in range(_MOST_REDIRECTS + 1):
            response = await client.get(url, await addresses_of(url, context.policy), _HEADERS, _MOST_BYTES)
            if not response.redirect:
                return url, response
            url = Url.parse(response.redirect, url.href)
            await admit(url, context)
    raise ToolError(f"cannot open {first.href}: it redirects more than {_MOST_REDIRECTS} times")


async def _stand_in(url: Url, pages: Mapping[str, str], helpers: HelperPool) -> Page:
    """In a test of a workflow, these pages are the whole web."""
    text = next((text for href, text in pages.items() if Url.parse(href).href == url.href), None)
    is_html = text is not None and text.lstrip().startswith("<")
    return Page(
        url=url.href,
        status=404 if text is None else 200,
        contentType="text/html" if is_html else "text/plain",
        text=await to_markdown(text, url.href, helpers) if text and is_html else text or "",
        truncated=False,
    )


def _text_of(body: bytes, content_type: str) -> str:
    from w3lib.encoding import html_body_declared_encoding, http_content_type_encoding

    html = body if "html" in content_type.lower() else b""
    # Some servers put the charset in single quotes, which HTTP does not have.
    declared = http_content_type_encoding(content_type.replace("'", "")) or html_body_declared_encoding(html)
    text = decode(body, declared)
    return "" if "\0" in text[:8192] else text
