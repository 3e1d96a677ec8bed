"""No sandbox, for throwaway containers. Only the environment is still filtered."""

from typing import Final

from flowrun.environment.changes.layer import Layer
from flowrun.sandbox.base import Spec
from flowrun.sandbox.session import SUPERVISOR, Session, python


class Unconfined:
    name: Final = "none"

    async def start(self, spec: Spec, layer: Layer) -> Session:
        session = Session(spec)
        session.temp = layer.shared_temp
        session.direct = spec.layered
        await session.launch(python(SUPERVISOR))
        return session
