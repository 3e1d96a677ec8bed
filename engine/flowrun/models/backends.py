"""Which back end serves a model. Each is connected when its first request is due."""

import asyncio
import contextlib
import gc
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future

from flowrun.core.errors import Suspend
from flowrun.core.extras import missing_extra
from flowrun.definitions.providers import BUILT_IN, Provider
from flowrun.models.base import Model
from flowrun.models.custom import CustomBackend
from flowrun.models.exchange import Backend
from flowrun.models.names import split
from flowrun.models.providers.endpoint import Endpoint

_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth", "openai": "openai"}


class Backends:
    def __init__(self, providers: Mapping[str, Provider], custom: Mapping[str, Model]) -> None:
        self._providers = providers
        self._custom = custom
        # Threads that import the same packages at once can deadlock.
        self._importing = threading.Lock()
        self._connections: dict[str, asyncio.Future[Backend]] = {}

    def is_claude(self, model: str) -> bool:
        """Whether Anthropic's price list may apply."""
        name, _ = split(model)
        kind = self._providers[name].type_as(name) if name in self._providers else name
        return kind != "openai" and self._own(model) is None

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
            self._connections[name] = _connect_in_thread(endpoint, self._importing)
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
            from flowrun.models.providers.chat import ChatBackend

            return ChatBackend(endpoint)
        from flowrun.models.providers.claude import ClaudeBackend

        return ClaudeBackend(endpoint)
    except Suspend:
        raise
    except Exception as error:
        raise Suspend(f'provider "{endpoint.name}" is not set up: {endpoint.redact(str(error))}') from None


def _connect_in_thread(endpoint: Endpoint, lock: threading.Lock) -> asyncio.Future[Backend]:
    """Importing an SDK takes seconds. A daemon thread holds up neither the loop nor an interrupted exit."""
    outcome: Future[Backend] = Future()
    outcome.set_running_or_notify_cancel()

    def work() -> None:
        try:
            with lock, _collector_off():
                backend = _connect(endpoint)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(backend)

    threading.Thread(target=work, name="flowrun-connect", daemon=True).start()
    return asyncio.wrap_future(outcome)


@contextlib.contextmanager
def _collector_off() -> Iterator[None]:
    """An import makes no garbage, and looking for some takes a third of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            if not gc.get_freeze_count():
                # Moves the new objects to the oldest generation without visiting them.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
