"""A Model that runs in this process, such as a caller's own."""

from flowrun.core.callers import contained
from flowrun.core.errors import CallFailed, FlowrunError
from flowrun.core.messages import Reply
from flowrun.core.text import shorten, well_formed
from flowrun.models.base import Model
from flowrun.models.blocks import fit_to_keep
from flowrun.models.exchange import Exchange


class CustomBackend:
    def __init__(self, model: Model) -> None:
        self._model = model

    async def send(self, exchange: Exchange) -> Reply:
        try:
            with contained():
                reply = await self._model.complete(exchange.request, exchange.progress)
            if not isinstance(reply, Reply):
                raise TypeError(f"complete() returned {type(reply).__name__}, not a Reply")
            content = [fit_to_keep(block) for block in reply.content]
        except FlowrunError:
            raise
        except Exception as error:
            cause = well_formed(shorten(str(error), 500))
            raise CallFailed(
                f"model {exchange.request.model} raised {type(error).__name__}: {cause}"
            ) from error
        exchange.progress()
        return reply.model_copy(update={"content": content})

    async def close(self) -> None:
        """The model belongs to whoever made it."""
