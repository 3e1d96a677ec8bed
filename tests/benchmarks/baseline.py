"""A bare asyncio loop that streams the same requests through the same SDK, and does nothing else."""

import asyncio
import json
import sys

import anthropic
import httpx2


async def main(body, agents, at_once):
    numbers = iter(range(agents))
    http = anthropic.DefaultAioHttpClient(limits=httpx2.Limits(max_connections=at_once), timeout=60)

    async def work(client):
        for _ in numbers:
            async for _event in await client.messages.create(**body):
                pass

    async with anthropic.AsyncAnthropic(max_retries=0, http_client=http) as client:
        await asyncio.gather(*(work(client) for _ in range(at_once)))


asyncio.run(main(json.loads(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
