"""The tests of every Environment, on the remote one."""

import contextlib

import pytest

from flowrun.environment.base import ShellRequest
from tests.environment.test_environment import *  # noqa: F403

pytestmark = pytest.mark.workers


@pytest.fixture
def opener(served, flow):
    from flowrun.environment.remote.environment import Seat
    from flowrun.environment.remote.pool import Caller, Workers

    @contextlib.asynccontextmanager
    async def open_remote(machine, policy, host):
        places = []
        workers = Workers(
            address=served.server.address,
            store_url=served.store,
            run="suite",
            spool=flow.state / "outgoing",
            machine=machine,
            patience=60,
            warn=print,
            carry_on=lambda: None,
        )
        seat = Seat(workers, Caller(is_step=True, placed=places.append, paused=contextlib.nullcontext))
        try:
            async with seat.open(policy, host) as environment:
                # From its first command on, the file tools go to the worker too. A writer stays here.
                await environment.run(ShellRequest(command="true"))
                assert places == [served.workers[-1].name] * policy.read_only
                yield environment
        finally:
            await workers.close()

    return open_remote
