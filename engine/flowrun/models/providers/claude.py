"""Claude through Anthropic's SDK: from Anthropic itself, or on Bedrock, Vertex or Foundry."""

import json
from typing import Any

import anthropic
import httpx2

from flowrun.core.errors import Suspend
from flowrun.models.exchange import Exchange
from flowrun.models.names import split
from flowrun.models.providers.claude_abilities import Abilities
from flowrun.models.providers.claude_headers import extra_headers
from flowrun.models.providers.claude_reply import ClaudeReply
from flowrun.models.providers.claude_request import claude_body
from flowrun.models.providers.endpoint import NO_KEY, Endpoint
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.streaming import HttpBackend, client_options, encode
from flowrun.models.ways import no_key

_SdkClient = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex
# The SDK's newer version is refused for models before 4.7, and an ARN does not tell which model it is.
_BEDROCK_VERSION = "bedrock-2023-05-31"


class ClaudeBackend(HttpBackend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint=endpoint, sdk=anthropic, client=_client(endpoint))
        self._headers = extra_headers(endpoint, self.client) if endpoint.type == "anthropic" else {}
        self._learnt: dict[str, Abilities] = {}

    async def _open(self, exchange: Exchange) -> tuple[httpx2.Response, ClaudeReply]:
        """A refusal costs nothing, so the request gives up what the server names, and goes again."""
        request, model = exchange.request, split(exchange.request.model)[1]
        abilities = self._learnt.get(model) or Abilities.of(model, self.endpoint.config.max_tokens)
        refusals: list[ServerError] = []
        while True:
            body = claude_body(request, model, abilities)
            try:
                response = await self._post_messages(body)
                break
            except ServerError as error:
                if not (less := abilities.after(error, body)):
                    raise
                abilities = less
                refusals.append(error)
        # A full context is one conversation's, and says nothing about the next.
        if refusals and not any(error.is_overflow for error in refusals):
            self._learnt[model] = abilities
        for warning in abilities.warnings(request):
            exchange.warn(warning)
        return response, ClaudeReply(exchange)

    async def _post_messages(self, body: dict[str, Any]) -> httpx2.Response:
        if self.endpoint.type == "bedrock":
            body = {**body, "anthropic_version": _BEDROCK_VERSION}
        # Bytes spare the SDK a walk through the whole conversation, but these two rewrite the body.
        if self.endpoint.type in ("bedrock", "vertex"):
            return await self._post("/v1/messages", body=json.loads(encode(body)))
        return await self._post("/v1/messages", content=encode(body), options={"headers": self._headers})


def _client(endpoint: Endpoint) -> _SdkClient:
    config, key = endpoint.config, endpoint.key
    options: dict[str, Any] = {
        "base_url": config.base_url,
        "max_retries": 0,
        "default_headers": endpoint.own_headers("ANTHROPIC_CUSTOM_HEADERS", anthropic.omit),
        "http_client": anthropic.DefaultAioHttpClient(**client_options()),
    }
    if endpoint.type == "bedrock":
        # With any middleware, the SDK turns Bedrock's binary stream into server-sent events.
        return anthropic.AsyncAnthropicBedrock(
            api_key=key, aws_region=config.region, middleware=[_pass_on], **options
        )
    if endpoint.type == "vertex":
        return anthropic.AsyncAnthropicVertex(
            access_token=key,
            region=config.region or anthropic.not_given,
            project_id=config.project or anthropic.not_given,
            **options,
        )
    if not endpoint.built_in:
        key = key or NO_KEY
    if endpoint.type == "foundry":
        if not key:
            raise Suspend(f'provider "foundry" has no key. Set {endpoint.key_variable}')
        return anthropic.AsyncAnthropicFoundry(api_key=key, **options)
    client = anthropic.AsyncAnthropic(api_key=key, **options)
    if not (client.api_key or client.auth_token or client.credentials):
        raise Suspend(no_key())
    return client


async def _pass_on(request: Any, call_next: Any) -> Any:
    return await call_next(request)
