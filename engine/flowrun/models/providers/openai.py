"""OpenAI, and any server that speaks its Responses API or its chat completions."""

import json
import os
import re

import httpx2
import openai

from flowrun.core.errors import CallFailed, CallRejected, Suspend
from flowrun.core.messages import RESULT_TOOL, Request
from flowrun.models.base import ContextFull
from flowrun.models.exchange import Exchange
from flowrun.models.names import split
from flowrun.models.providers.chat_reply import ChatReply
from flowrun.models.providers.endpoint import NO_KEY, Endpoint
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.responses_reply import ResponsesReply
from flowrun.models.providers.streaming import HttpBackend, ReplyReader, client_options, encode
from flowrun.models.providers.terms import Terms

# How servers and gateways say that they have no such path.
_NO_PATH = (403, 404, 405, 501)
_OPENAIS_MODEL = re.compile(r"gpt-(?!3)\d|o\d|codex|chatgpt", re.I)


class OpenAiBackend(HttpBackend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint=endpoint, sdk=openai, client=_client(endpoint))
        self._at_openai = self.client.base_url.host.endswith(".openai.com")
        self._refused: dict[str, frozenset[str]] = {}

    async def _open(self, exchange: Exchange) -> tuple[httpx2.Response, ReplyReader]:
        request = exchange.request
        if request.web_search is not None:
            raise CallRejected(f"{request.model} has no web search: only Claude's servers have")
        if self.endpoint.config.format_first:
            request = _with_format(request)
        refused = self._refused.get(request.model) or self._at_first(request.model)
        response, terms = await self._agree(
            Terms(request=request, limit=self.endpoint.config.max_tokens, refused=refused)
        )
        # Only what led to a reply is kept, so that one bad request cannot lower the terms of all others.
        self._refused[request.model] = self._refused.get(request.model, refused) | terms.lasting
        for warning in terms.warnings():
            exchange.warn(warning)
        return response, (ResponsesReply if terms.on_responses else ChatReply)(exchange)

    def _at_first(self, model: str) -> frozenset[str]:
        """Where to begin. Local servers have a Responses API too, but llama.cpp's ignores a format, and it
        and Ollama's call a cut reply complete. No refusal shows that, so the name has to."""
        if not self.endpoint.built_in:
            return frozenset()
        is_openais = self._at_openai or _OPENAIS_MODEL.match(split(model)[1])
        return frozenset({"max_tokens", "chat"} if is_openais else {"max_tokens"})

    async def _agree(self, terms: Terms) -> tuple[httpx2.Response, Terms]:
        of_responses: ServerError | None = None
        while True:
            path = "/responses" if terms.on_responses else "/chat/completions"
            try:
                return await self._post(path, content=encode(terms.body())), terms
            except ServerError as error:
                meaning = error.meaning(terms.request.model, self.endpoint)
                is_refusal = isinstance(meaning, CallFailed) or error.status in _NO_PATH
                if isinstance(meaning, ContextFull) or not is_refusal:
                    raise
                if named := terms.after(error):
                    terms = named
                elif terms.on_responses and not self._at_openai:
                    # Many servers lack the Responses API or have only a part of it, and few say which.
                    terms = terms.without("responses")
                    of_responses = None if error.status in _NO_PATH else error
                elif self.endpoint.built_in and "chat" not in terms.refused and error.status in _NO_PATH:
                    terms = terms.without("chat")
                elif of_responses and (error.status in _NO_PATH or "responses" in error.text):
                    raise of_responses from None
                else:
                    raise


def _with_format(request: Request) -> Request:
    """A small model calls tools badly. Its server enforces a format, but does not show it to the model."""
    if [tool.name for tool in request.tools] != [RESULT_TOOL]:
        return request
    schema = request.tools[0].input_schema
    system = f"{request.system}\n\nReply with the input of {RESULT_TOOL} alone, as JSON: {json.dumps(schema)}"
    return request.model_copy(update={"json_schema": schema, "system": system})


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
    options = client_options()
    if endpoint.name == "ollama" and httpx2.URL(base_url or "").host in ("localhost", "127.0.0.1", "::1"):
        # As Ollama's own client does, which is why its users seldom set NO_PROXY.
        options["trust_env"] = False
    return openai.AsyncOpenAI(
        api_key=endpoint.key or NO_KEY,
        base_url=base_url,
        max_retries=0,
        default_headers=headers,
        http_client=openai.DefaultAioHttpClient(**options),
    )
