"""The API double in a process of its own, for benchmarks. Prints its URL, and serves until stdin closes."""

import argparse
import json
import sys

from tests.doubles.messages_api import MessagesApi, default_reply, flaky, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each response")
    parser.add_argument("--at-once", type=int, help="answer 429 beyond this many requests in flight")
    parser.add_argument(
        "--fail", type=float, default=0, help="the share of requests that fail in assorted ways"
    )
    parser.add_argument(
        "--result", type=json.loads, default={"ok": True}, help="what agents with a schema give"
    )
    options = parser.parse_args()

    def reply(request):
        return result(options.result) if "StructuredOutput" in request.tools else default_reply(request)

    limits = {"at_once": options.at_once, "latency": options.latency, "port": options.port}
    with MessagesApi(flaky(reply, rate=options.fail), keep=False, **limits) as api:
        print(api.url, flush=True)
        # Each line of input asks for the figures so far.
        for _ in sys.stdin:
            print(
                json.dumps({"requests": api.count, "peak": api.peak, "invalid": len(api.violations)}),
                flush=True,
            )


if __name__ == "__main__":
    main()
