"""Which back end serves a model. Each is connected when its first request is due."""

import asyncio
from collections.abc import Mapping

from flowrun.core.errors import Suspend
from flowrun.core.extras import missing_extra
from flowrun.core.importing import in_thread
from flowrun.definitions.providers import BUILT_IN, Provider
from flowrun.models.base import Model
from flowrun.models.custom import CustomBackend
from flowrun.models.exchange import Backend
from flowrun.models.names import split
from flowrun.models.providers.endpoint import Endpoint

_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth"}


class Backends:
    def __init__(self, providers: Mapping[str, Provider], custom: Mapping[str, Model]) -> None:
        self._providers = providers
        self._custom = custom
        self._connections: dict[str, asyncio.Future[Backend]] = {}

    async def get(self, model: str) -> Backend:
        if (own := self._own(model)) is not None:
            return CustomBackend(own)
        name, _ = split(model)
        if name not in self._connections:
            if name not in self._providers and name not in BUILT_IN:
                raise Suspend(
                    f'the run uses "{model}", but your config.toml no longer has [providers.{name}]'
                )
            endpoint = Endpoint.of(name, self._providers.get(name) or Provider())
            self._connections[name] = asyncio.wrap_future(in_thread(lambda: _connect(endpoint)))
        return await asyncio.shield(self._connections[name])

    async def close(self) -> None:
        for connection in self._connections.values():
            if not connection.done():
                connection.cancel()
            elif not connection.cancelled() and not connection.exception():
                await connection.result().close()
        self._connections.clear()

    def _own(self, model: str) -> Model | None:
        return self._custom.get(model, self._custom.get("all"))


def _connect(endpoint: Endpoint) -> Backend:
    if endpoint.type in _EXTRAS and (missing := missing_extra(endpoint.type, _EXTRAS[endpoint.type])):
        raise Suspend(f'provider "{endpoint.name}" cannot be used: {missing}')
    try:
        if endpoint.type == "openai":
            from flowrun.models.providers.ollama import OllamaBackend
            from flowrun.models.providers.openai import OpenAiBackend

            return (OllamaBackend if endpoint.name == "ollama" else OpenAiBackend)(endpoint)
        from flowrun.models.providers.claude import ClaudeBackend

        return ClaudeBackend(endpoint)
    except Suspend:
        raise
    except Exception as error:
        raise Suspend(f'provider "{endpoint.name}" is not set up: {endpoint.redact(str(error))}') from None
