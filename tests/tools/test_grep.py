import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool
from tests.harness import cpu_ticks, descendants, is_alive, require, server_and_children, wait_for

SLOW = {"pattern": r"(x|xx)+\d"}


def grep(flow, *calls):
    return [one.text for one in flow.use_tools([("Grep", one) for one in calls])]


def test_every_parameter(flow):
    flow.write("a.py", "one\nTwo\nthree\ntwo two\nfive\nsix\nseven two\n")
    flow.write("src/b.js", "two\r\n".encode("utf-16"))
    flow.write("c.bin", b"two\0")
    flow.write("skip/d.py", "two")
    flow.write(".gitignore", "skip")
    os.mkfifo(flow.workspace / "pipe")
    two, content = {"pattern": "two"}, {"output_mode": "content", "path": "a.py"}
    expected = [
        (two, "a.py\nsrc/b.js"),
        ({**two, "output_mode": "count", "-i": True}, "a.py:3\nsrc/b.js:1"),
        ({"pattern": "^two$", "output_mode": "content"}, "src/b.js:1:two"),
        ({**two, **content, "-n": False}, "a.py:two two\na.py:seven two"),
        ({**two, **content, "-B": 1}, "a.py-3-three\na.py:4:two two\n--\na.py-6-six\na.py:7:seven two"),
        ({"pattern": "six", **content, "-A": 5}, "a.py:6:six\na.py-7-seven two"),
        ({"pattern": "Two", **content, "-C": 1}, "a.py-1-one\na.py:2:Two\na.py-3-three"),
        ({"pattern": "five.*six", **content, "multiline": True}, "a.py:5:five\na.py:6:six"),
        ({"pattern": r"five\s+six"}, "No matches found."),
        ({**two, "type": "py"}, "a.py"),
        ({**two, "glob": "*.{js,ts}"}, "src/b.js"),
        ({**two, "glob": "!src"}, "a.py"),
        ({**two, "glob": "src/*.js", "path": "src"}, "src/b.js"),
        ({**two, "path": "skip"}, "skip/d.py"),
        (
            {**two, "head_limit": 1},
            "a.py\n(Truncated: there are more matches. Narrow the pattern, path or glob.)",
        ),
    ]
    note = "\n(Ignored, so not searched: skip/. To search one, give it as `path`.)"
    whole = [told + note * call.keys().isdisjoint({"path", "head_limit"}) for call, told in expected]
    assert grep(flow, *(call for call, _ in expected)) == whole


def test_patterns_are_read_as_ripgrep_reads_them(flow):
    flow.write("a.txt", 'x interface{} y\nf"{e}"\nÉtude 42\n')
    expected = {
        r"interface\{\}": 1,
        "interface{}": 1,
        '"{e}"': 2,
        r"[[:digit:]]{2}": 3,
        r"^\p{Lu}": 3,
        r"\x{c9}": 3,
        r"(?i)ÉTUDE": 3,
        r"(?<n>\d)2": 3,
        r"\<tude|\<y\>": 1,
    }
    told = grep(flow, *({"pattern": pattern, "output_mode": "content"} for pattern in expected))
    assert [[int(line.split(":")[1]) for line in one.splitlines()] for one in told] == [
        [n] for n in expected.values()
    ]


@pytest.mark.slow
def test_bad_input_is_a_tool_error_that_says_what_to_do(flow):
    flow.write("a.txt", "x" * 200)
    calls = [
        {"pattern": "f("},
        {"pattern": r"a\nb"},
        {"pattern": "a", "path": "gone"},
        {"pattern": "a", "-A": -1},
        SLOW,
    ]
    told = flow.use_tools([("Grep", one) for one in calls])
    for one, cause in zip(
        told, ["Escape", "multiline", "does not exist", "negative", "too slow"], strict=True
    ):
        assert one.is_error
        assert cause in one.text


def test_output_is_capped_and_line_numbers_hold_in_a_large_file(flow):
    flow.write("big.txt", "hay hay hay\n" * 300_000 + "x" * 100_000 + "needle" + "x" * 100_000 + "\n")
    content = {"output_mode": "content", "head_limit": 0}
    hay, needle = grep(flow, {"pattern": "hay", **content}, {"pattern": "needle", **content})
    assert len(hay) < 25_000
    assert "Truncated" in hay
    assert needle.startswith("big.txt:300001:xxx")
    assert "needle" in needle
    assert len(needle) < 600


def test_a_helper_process_starts_without_the_slow_packages():
    code = "import sys, flowrun.environment.files.matching; print('pydantic' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


@pytest.mark.slow
@pytest.mark.parametrize("server_too", [False, True])
def test_a_search_ends_with_a_run_that_is_killed(flow, server_too):
    require(Path("/proc/self/cmdline").exists(), "needs /proc")
    # Each file is within the limit for one match, and together they take minutes.
    for number in range(400):
        flow.write(f"{number}.txt", "x" * 28)
    flow.api.reply = lambda request: text("done") if request.turn else tool("Grep", **SLOW)
    script = flow.script("return await agent('search', { tools: ['Grep'] })")

    def is_helper(pid):
        """Only a helper is nicer than the engine."""
        with contextlib.suppress(OSError):
            return os.getpriority(os.PRIO_PROCESS, pid) > os.nice(0)

    with flow.fork("run", script) as process:
        # An idle helper would end when its input does.
        wait_for(lambda: any(cpu_ticks(pid) > 20 for pid in descendants(process.pid) if is_helper(pid)))
        children = descendants(process.pid)
        if server_too:
            os.kill(process.pid, signal.SIGSTOP)
            os.kill(server_and_children(process.pid)[0], signal.SIGKILL)
    wait_for(lambda: not any(map(is_alive, children)), 10)
