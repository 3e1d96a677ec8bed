"""No sandbox, for throwaway containers. Only the environment is still filtered."""

from typing import Final

from flowrun.sandbox.base import Spec
from flowrun.sandbox.copies import Copies
from flowrun.sandbox.session import SUPERVISOR, Session, python


class Unconfined:
    name: Final = "none"

    async def start(self, spec: Spec, copies: Copies) -> Session:
        session = Session(spec)
        session.temp = spec.temp
        session.direct = spec.layered
        await session.launch(python(SUPERVISOR))
        return session
