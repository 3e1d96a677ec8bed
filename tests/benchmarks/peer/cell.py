"""Runs one program beside the API double, checks that it did the work, and prints its CPU and wall seconds.

It is started in a new network namespace. Arguments: the workspace, the numbers of its files and of the
agents, and then the command. With no files, the agents call no tool.
"""

import contextlib
import ctypes
import fcntl
import json
import os
import re
import resource
import socket
import struct
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from tests.benchmarks.peer import project
from tests.doubles.messages_api import MessagesApi, text, tool
from tests.doubles.request import of_type, text_of

_SET_CHILD_SUBREAPER, _SET_INTERFACE_FLAGS, _UP = 36, 0x8914, 1
_RETURNED = re.compile(r"bench-answers=(\d+)")


class Model(MessagesApi):
    """Plays every agent. The peer sends fields and roles that flowrun never does, so none is refused."""

    def __init__(self, workspace, files):
        super().__init__(self._reply, keep=False)
        self._workspace, self._files = workspace, files
        self.finished, self.wrong = Counter(), []

    async def handle(self, connection, path, headers, data):
        await super().handle(connection, path.partition("?")[0], headers, data)

    def _refusal(self, request, prefixes):
        return None

    def _reply(self, request):
        if "Workflow" in request.tools:
            script = str(self._workspace / "bench.js")
            if not request.turn:
                return tool("Workflow", scriptPath=script)
            # The peer gives the script's result only to its main agent, and prints what that says.
            returned = _RETURNED.search(json.dumps(request.messages))
            return text(returned[0] if returned else "Started.")
        if not (named := re.search(r"bench-agent-(\d+)", request.prompt)) or "Bash" not in request.tools:
            return text("ok")
        steps = project.steps(int(named[1]), self._workspace, self._files) if self._files else []
        if request.turn < len(steps):
            return tool(steps[request.turn][0], **steps[request.turn][1])
        results = [one for message in request.messages for one in of_type(message["content"], "tool_result")]
        for (_, given, expected), result in zip(steps, results, strict=True):
            if result.get("is_error") or text_of(result["content"]).count(expected) != 1:
                self.wrong.append(f"{given} gave {result}")
        self.finished[int(named[1])] += 1
        return text(f"done {named[1]}")


def main(workspace, files, agents, *command):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this network has more than loopback"
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # A process whose parent ends first then becomes a child of this one, so its time is counted too.
    assert ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0
    with Model(Path(workspace), int(files)) as model:
        environment = {**os.environ, "ANTHROPIC_BASE_URL": model.url}
        started = time.monotonic()
        ran = subprocess.run(
            command, cwd=workspace, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        wall = time.monotonic() - started
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
    assert ran.returncode == 0, (ran.stdout + ran.stderr)[-2000:]
    assert not model.wrong, model.wrong[0][:2000]
    once = sum(model.finished[number] == 1 for number in range(int(agents)))
    assert once == int(agents), f"of {agents} agents, {once} were answered exactly once"
    returned = set(_RETURNED.findall(ran.stdout))
    assert returned == {agents}, f"the script did not get all {agents} answers: {ran.stdout[-2000:]}"
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps({"cpu": usage.ru_utime + usage.ru_stime, "wall": wall}))


if __name__ == "__main__":
    main(*sys.argv[1:])
