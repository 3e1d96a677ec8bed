"""The model of a dry run. It reads nothing, and gives the same invented answer to the same call."""

import random
from collections.abc import Callable

from flowrun.core.messages import RESULT_TOOL, Block, Reply, Request
from flowrun.core.text import shorten
from flowrun.models.blocks import estimated_usage


class SimulatedModel:
    async def complete(self, request: Request, progress: Callable[[], None]) -> Reply:
        result = next((tool for tool in request.tools if tool.name == RESULT_TOOL), None)
        block: Block
        if result:
            from flowrun.models.simulated.invent import invent

            # The turn is part of the seed, so that a refused result is not simply given again.
            turn = len(request.messages)
            value = invent(result.input_schema, random.Random(f"{request.key}:{turn}"))
            block = {"type": "tool_use", "id": f"simulated_{turn}", "name": RESULT_TOOL, "input": value}
        else:
            subject = shorten(request.label or request.messages[0].text, 60)
            block = {"type": "text", "text": f'Simulated answer for "{subject}". No model was asked.'}
        usage = estimated_usage(request, [block])
        return Reply(content=[block], stop_reason="tool_use" if result else "end_turn", usage=usage)
