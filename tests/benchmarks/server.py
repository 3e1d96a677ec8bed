"""The API double in a process of its own. Prints its URL, and its figures for each line of input."""

import json
import sys
import time

from tests.doubles.messages_api import MessagesApi, flaky, result, text, tool

VERDICT = {
    "real": True,
    "reason": "The guard on line 12 runs after the value is used. " * 4,
    "lines": [12, 14],
}


def reply(request):
    """A prompt of the form `USE [turns, tool, input]` makes the agent call that tool so many times."""
    if request.prompt.startswith("USE "):
        turns, name, given = json.loads(request.prompt[4:])
        if request.turn < turns:
            return tool(name, **given)
    return result(VERDICT) if "StructuredOutput" in request.tools else text("ok")


class TimedApi(MessagesApi):
    first = last = sample = None

    async def handle(self, connection, path, headers, data):
        if self.first is None:
            self.first, self.sample = time.time(), data.decode()
        await super().handle(connection, path, headers, data)
        self.last = time.time()


def main(fail=0, **options):
    with TimedApi(flaky(reply, rate=fail), keep=False, **options) as api:
        print(api.url, flush=True)
        for _ in sys.stdin:
            figures = {"requests": api.count, "first": api.first, "last": api.last, "sample": api.sample}
            print(json.dumps({**figures, "invalid": api.violations}), flush=True)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
