"""Any endpoint that speaks OpenAI's chat completions, through the `openai` package."""

import os
import re
from collections import defaultdict

import httpx2
import openai

from flowrun.core.errors import CallRejected, Suspend
from flowrun.models.exchange import Exchange
from flowrun.models.names import split
from flowrun.models.providers.chat_reply import ChatReply
from flowrun.models.providers.chat_request import chat_body
from flowrun.models.providers.endpoint import NO_KEY, Endpoint
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.streaming import HttpBackend, client_options, encode

# Nothing says which of these a model takes, except its refusing them. The request works without.
_OPTIONAL = {
    "reasoning_effort": re.compile(r"reasoning.effort|support thinking", re.I),
    "stream_options": re.compile(r"stream_options"),
}


class ChatBackend(HttpBackend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint=endpoint, sdk=openai, client=_client(endpoint))
        self._refused: defaultdict[str, set[str]] = defaultdict(set)

    async def _open(self, exchange: Exchange) -> tuple[httpx2.Response, ChatReply]:
        request = exchange.request
        if request.web_search is not None:
            raise CallRejected(f"{request.model} has no web search: only Claude's servers have")
        body = chat_body(request, split(request.model)[1])
        if limit := self.endpoint.config.max_tokens:
            body["max_completion_tokens" if self.endpoint.built_in else "max_tokens"] = limit
        refused = self._refused[request.model]
        while True:
            body = {key: value for key, value in body.items() if key not in refused}
            try:
                return await self._post("/chat/completions", content=encode(body)), ChatReply(exchange)
            except ServerError as error:
                named = {key for key, words in _OPTIONAL.items() if key in body and words.search(error.text)}
                if error.status not in (400, 422) or not named:
                    raise
                refused |= named


def _client(endpoint: Endpoint) -> openai.AsyncOpenAI:
    base_url = endpoint.config.base_url or os.environ.get("OPENAI_BASE_URL") or None
    if not endpoint.key and not base_url:
        raise Suspend(f'provider "openai" has no key. Set {endpoint.key_variable}')
    headers = endpoint.own_headers("OPENAI_CUSTOM_HEADERS", openai.omit)
    if not endpoint.built_in:
        headers |= dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.omit)
    if base_url and base_url.startswith("http:"):
        # llama.cpp hangs up after a stream without saying so, and without TLS a new connection is cheap.
        headers["Connection"] = "close"
    return openai.AsyncOpenAI(
        api_key=endpoint.key or NO_KEY,
        base_url=base_url,
        max_retries=0,
        default_headers=headers,
        http_client=openai.DefaultAioHttpClient(**client_options()),
    )
