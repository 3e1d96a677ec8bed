"""WebSearch: a model request of its own, in which the provider's server does the searching."""

from collections.abc import Awaitable, Callable
from typing import Any

from flowrun.core.errors import CallFailed, ToolError
from flowrun.core.messages import Block, Message, Reply, Request
from flowrun.core.tool_results import ToolResult
from flowrun.policy.grants import Grant
from flowrun.policy.policy import Policy
from flowrun.tools.base import ToolContext, tool_spec
from flowrun.tools.web.access import Url, missing_grant

_SYSTEM = "Search the web for the user's query. Report briefly what the results say, and nothing from memory."
_MOST_SEARCHES = 5
_MOST_REQUESTS = 4
_DOMAINS = {"type": "array", "items": {"type": "string"}}


class WebSearch:
    spec = tool_spec(
        "WebSearch",
        "Searches the web; gives links and a digest. Open a page before you rely on it.",
        required={"query": {"type": "string", "minLength": 1}},
        optional={"allowed_domains": _DOMAINS, "blocked_domains": _DOMAINS},
    )

    def __init__(self, model: str, complete: Callable[[Request], Awaitable[Reply]]) -> None:
        """`complete` makes a request that is capped and billed as part of the agent's call."""
        self._model = model
        self._complete = complete

    async def run(self, arguments: dict[str, Any], context: ToolContext) -> ToolResult:
        query = arguments["query"]
        domains = {
            key: arguments[key] for key in ("allowed_domains", "blocked_domains") if arguments.get(key)
        }
        if len(domains) > 1:
            raise ToolError("give allowed_domains or blocked_domains, not both")
        await context.require(Grant("web"), f'search the web for "{query}"')
        if context.pages is not None:
            return ToolResult(text=_listing(dict.fromkeys(context.pages, "")))
        blocks = await self._search(query, {"max_uses": _MOST_SEARCHES, **domains})
        answers = [block.get("content") for block in blocks if block["type"] == "web_search_tool_result"]
        found = [answer for answer in answers if isinstance(answer, list)]
        if not found:
            # Without this, an answer from the model's memory would pass for what the web says.
            codes = [str(answer.get("error_code")) for answer in answers if isinstance(answer, dict)]
            cause = codes[0] if codes else f"{self._model} made no search; its provider may have none"
            raise ToolError(f"the search failed: {cause}")
        links = {one["url"]: one.get("title") or "" for answer in found for one in answer if one.get("url")}
        allowed = {url: title for url, title in links.items() if _may_open(url, context.policy)}
        # A digest draws on every result, so it goes if one of them is forbidden.
        digest = Message(role="assistant", content=blocks).text if allowed and allowed == links else ""
        return ToolResult(text=f"{_listing(allowed)}\n\n{digest}".strip())

    async def _search(self, query: str, options: dict[str, Any]) -> list[Block]:
        question = Message(role="user", content=[{"type": "text", "text": query}])
        blocks: list[Block] = []
        for _ in range(_MOST_REQUESTS):
            # The server pauses a long turn, and goes on when it gets back what it has sent so far.
            messages = [question, Message(role="assistant", content=blocks)] if blocks else [question]
            request = Request(
                model=self._model, system=_SYSTEM, tools=[], messages=messages, web_search=options
            )
            try:
                reply = await self._complete(request)
            except CallFailed as error:
                raise ToolError(f"the search failed: {error}") from None
            blocks = [*blocks, *reply.content]
            if reply.stop_reason != "pause_turn":
                break
        return blocks


def _may_open(href: str, policy: Policy) -> bool:
    try:
        return missing_grant(Url.parse(href), policy) is None
    except ToolError:
        return False


def _listing(links: dict[str, str]) -> str:
    return "\n".join(f"- {url} {title}".rstrip() for url, title in links.items()) or "No results."
