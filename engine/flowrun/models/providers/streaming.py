"""What the back ends that speak HTTP have in common. Both SDKs sit on httpx2."""

import contextlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Protocol

import httpx2
from pydantic_core import PydanticSerializationError, to_json

from flowrun.core.errors import FlowrunError, Suspend
from flowrun.core.messages import Reply
from flowrun.core.text import well_formed
from flowrun.models.exchange import Exchange, Transient
from flowrun.models.providers.endpoint import Endpoint
from flowrun.models.providers.errors import ServerError
from flowrun.models.providers.headers import retry_after
from flowrun.models.providers.sse import read_events


class ReplyReader(Protocol):
    def take(self, event: dict[str, Any]) -> bool: ...

    def finish(self) -> Reply: ...


@dataclass(kw_only=True)
class HttpBackend(ABC):
    endpoint: Endpoint
    sdk: ModuleType
    """`anthropic` or `openai`. Their clients and errors have the same shape, but no common base."""
    client: Any

    @abstractmethod
    async def _open(self, exchange: Exchange) -> tuple[httpx2.Response, ReplyReader]:
        """Opens the stream, and gives what reads it. Raises ServerError or Transient."""

    async def send(self, exchange: Exchange) -> Reply:
        try:
            return await self._stream(exchange)
        except ServerError as error:
            # A limit's reset is when all of it is back; retry-after is when enough of it is.
            if retry_after(error.headers) is None:
                exchange.answered(error.headers)
            raise error.meaning(exchange.request.model, self.endpoint) from None

    async def close(self) -> None:
        await self.client.close()

    async def _post(self, path: str, **payload: Any) -> httpx2.Response:
        try:
            response: httpx2.Response = await self.client.post(
                path, cast_to=httpx2.Response, stream=True, **payload
            )
        except self.sdk.APIStatusError as error:
            raise ServerError(error.body, error.status_code, error.response.headers) from None
        except self.sdk.APIConnectionError as error:
            raise self._broken("no connection", error.__cause__ or error) from None
        return response

    async def _stream(self, exchange: Exchange) -> Reply:
        try:
            response, reader = await self._open(exchange)
        except (ServerError, Transient, FlowrunError):
            raise
        except httpx2.HTTPError as error:
            raise self._broken("the connection broke", error) from None
        except Exception as error:
            # All that an SDK does before it sends is to find its credentials.
            cause = self.endpoint.redact(f"{type(error).__name__}: {error}")
            raise Suspend(f'provider "{self.endpoint.name}" has no usable credentials ({cause})') from None
        try:
            await read_events(response, exchange, reader.take)
        except (ServerError, Transient, FlowrunError):
            raise
        except Exception as error:
            # What has arrived whole is paid for, whatever became of the connection afterwards.
            with contextlib.suppress(Exception):
                return reader.finish()
            raise self._broken("the stream broke", error) from None
        try:
            return reader.finish()
        except (ValueError, LookupError, TypeError) as error:
            raise self._broken("the reply was malformed", error) from None

    def _broken(self, what: str, error: BaseException) -> Transient:
        return Transient(f"{what}: {self.endpoint.redact(str(error)) or type(error).__name__}")


def client_options() -> dict[str, Any]:
    """The pool limits concurrency and watches for stalls, so the client does neither."""
    return {
        "timeout": httpx2.Timeout(None, connect=60),
        # To aiohttp, 0 is no limit, and None is a limit of 100.
        "limits": httpx2.Limits(max_connections=0, keepalive_expiry=15),
        # A redirect would take the key to a place that the user did not name.
        "follow_redirects": False,
    }


def encode(body: dict[str, Any]) -> bytes:
    try:
        return to_json(body)
    except PydanticSerializationError:
        return well_formed(json.dumps(body, ensure_ascii=False)).encode()
