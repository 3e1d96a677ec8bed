"""Ollama: chat completions, and what somebody who has only just installed it needs to be told."""

import asyncio
import contextlib
from typing import Any

import aiohttp
import openai

from flowrun.core.errors import CallRejected, Suspend
from flowrun.core.messages import Reply
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.names import split
from flowrun.models.providers.endpoint import Endpoint
from flowrun.models.providers.openai import OpenAiBackend

# What Ollama's own docs ask for agents.
_AMPLE_CONTEXT = 64_000


class OllamaBackend(OpenAiBackend):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._address = str(endpoint.config.base_url).rstrip("/").removesuffix("/v1")
        self._measured: set[str] = set()

    async def send(self, exchange: Exchange) -> Reply:
        model = exchange.request.model
        try:
            reply = await super().send(exchange)
        except CallRejected as unknown:
            if exchange.request.web_search is not None:
                raise
            raise CallRejected(
                f"{unknown}. `ollama list` has its models, and `ollama pull` gets one"
            ) from None
        if model not in self._measured:
            self._measured.add(model)
            size = await self._context(split(model)[1])
            if (size or 0) < _AMPLE_CONTEXT:
                has = f"has a context of {size:,}" if size else "may have Ollama's default context of 4,096"
                exchange.warn(
                    f"{model} {has} tokens, and Ollama drops what does not fit without saying so. "
                    f"Start it with OLLAMA_CONTEXT_LENGTH={_AMPLE_CONTEXT}, or raise the length in its app"
                )
        return reply

    def _broken(self, what: str, error: BaseException) -> Transient:
        # The SDK has one error for a refused connection and a dropped one, which is worth another try.
        if isinstance(error.__cause__, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            raise Suspend(
                f"Ollama does not answer at {self._address}. "
                "Start it with `ollama serve`, or set OLLAMA_HOST to where it is"
            )
        return super()._broken(what, error)

    async def _context(self, name: str) -> int | None:
        """Only a model that is in memory has a size, which is why a reply must come first."""
        with contextlib.suppress(openai.APIError, TimeoutError, ValueError, LookupError, TypeError):
            async with asyncio.timeout(5):
                listed: Any = await self.client.get(f"{self._address}/api/ps", cast_to=object)
            for loaded in listed["models"]:
                if str(loaded["name"]).lower() in (name.lower(), f"{name.lower()}:latest"):
                    return int(loaded["context_length"])
        return None
