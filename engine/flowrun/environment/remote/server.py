"""The Temporal server, which only carries messages. Each is a standalone activity; there is no workflow."""

import asyncio
import contextlib
import secrets
from datetime import timedelta

from temporalio.client import ActivityFailureError, Client
from temporalio.common import ActivityIDConflictPolicy, ActivityIDReusePolicy, RetryPolicy
from temporalio.envconfig import ClientConfig
from temporalio.exceptions import ActivityAlreadyStartedError
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError

from flowrun.core.errors import UsageError
from flowrun.core.text import shorten

HEARTBEAT_SECONDS = 2
SILENCE_SECONDS = 10
"""A worker that is silent this long is sent its order again, and is lost if it leaves that for as long."""
_REDELIVERY = RetryPolicy(backoff_coefficient=1, maximum_attempts=10)


class NoServer(Exception):
    """It cannot be reached, or refuses this client."""


class Unanswered(Exception):
    """No worker took the message in time, or the one that did is gone."""


async def connect(address: str) -> Client:
    """TLS, the API key and the namespace come from the SDK's variables and profile. Raises NoServer."""
    try:
        settings = ClientConfig.load_client_connect_config()
    except Exception as error:
        raise UsageError(f"Temporal's settings cannot be read: {error}") from None
    settings["target_host"] = address
    # The SDK's own log would land in the middle of the live view.
    runtime = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(filter="off")))
    try:
        return await Client.connect(**settings, runtime=runtime)
    except (RuntimeError, ValueError, RPCError) as error:
        raise NoServer(shorten(str(error), 300)) from None


class TemporalServer:
    def __init__(self, address: str) -> None:
        self.address = address
        self._client: Client | None = None
        self._connecting = asyncio.Lock()

    async def ask(self, queue: str, activity: str, payload: bytes, *, within: float) -> bytes:
        """Waits for as long as the server is away. A worker must take it `within` that many seconds."""
        id = secrets.token_hex(16)
        while True:
            with contextlib.suppress(NoServer):
                return await self.ask_once(queue, activity, payload, within=within, id=id)
            await asyncio.sleep(1)

    async def ask_once(
        self, queue: str, activity: str, payload: bytes, *, within: float, id: str = ""
    ) -> bytes:
        """Raises NoServer or Unanswered."""
        async with self._connecting:
            client = self._client = self._client or await connect(self.address)
        id = f"flowrun-{id or secrets.token_hex(16)}"
        try:
            with contextlib.suppress(ActivityAlreadyStartedError):
                await client.start_activity(
                    activity,
                    payload,
                    id=id,
                    task_queue=queue,
                    schedule_to_start_timeout=timedelta(seconds=within),
                    start_to_close_timeout=timedelta(days=30),
                    heartbeat_timeout=timedelta(seconds=SILENCE_SECONDS),
                    retry_policy=_REDELIVERY,
                    id_reuse_policy=ActivityIDReusePolicy.REJECT_DUPLICATE,
                    id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
                    rpc_timeout=timedelta(seconds=SILENCE_SECONDS),
                )
            return bytes(await client.get_activity_handle(id).result())
        except ActivityFailureError as error:
            raise Unanswered(str(error.cause)) from None
        except RPCError as error:
            raise NoServer(shorten(error.message, 300)) from None
        except asyncio.CancelledError:
            # The SDK raises this too for a call that the server cancelled as it shut down.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise NoServer("it shut down") from None
