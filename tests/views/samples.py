"""Scripts and texts that the tests of several views share."""

import asyncio
import json
import re
import shlex
import subprocess
import sys
import threading

from tests.doubles.messages_api import default_reply

HOSTILE = (
    "</script><script>window.hacked=1</script><img src=x onerror=window.hacked=1><!-- $style "
    "\x1b[2J\x1b]0;title\x07\x9b31m\u202e [bold red]markup[/] [link](javascript:alert(1)) "
    "![pixel](http://127.0.0.1:9/p.png) http://127.0.0.1:9/bare @someone a|b `tick` {0} ##[error]old\n"
    "::error::injected\n  ::stop-commands::x\r| cell | row |\n```\n# heading"
)


def vote(voter, outcome, *evidence):
    return {"voter": voter, "outcome": outcome, "reason": f"{voter} has a reason", "evidence": list(evidence)}


def finding(title, outcome, **more):
    return {"title": title, "outcome": outcome, "votes": [], "evidence": [], **more}


SEEN = {"path": "src/a.py", "line": 3, "quote": "a seen quote", "checked": True}
INVENTED = {"command": "make test", "quote": "an invented quote", "checked": False}
REVIEW = {
    "summary": "A **short** summary of snake\\_case",
    "findings": [
        finding("Not known", "unverified", severity="P0", path="src/c.py", line=9),
        finding(
            "Real fault",
            "confirmed",
            severity="P1",
            path="src/a b.py",
            line=3,
            votes=[vote("first", "confirmed", SEEN), vote("second", "unverified", INVENTED)],
            evidence=[SEEN],
        ),
        finding("False alarm", "rejected", path="src/b.py", line=5, votes=[vote("third", "rejected")]),
    ],
    "funnel": {"raised": 3},
}
SUBJECT = {"name": "the change since main", "commit": "c" * 40, "base": "b" * 40, "tree": "e", "dirty": False}
_FAULT = {"severity": "P1", "path": "a.py", "line": 1, "votes": [vote("first", "confirmed")]}
GATED = {
    "summary": "",
    "subject": SUBJECT,
    "unseen": [{"path": "big.bin", "why": "it is binary"}],
    "findings": [
        finding("Fresh", "confirmed", id="aa01", state="new", blocks=True, **_FAULT),
        finding("Lasting", "confirmed", id="bb02", state="open", blocks=False, **_FAULT),
        finding("Mended", "confirmed", id="cc03", state="fixed", blocks=False, **_FAULT),
        finding("Excused", "confirmed", id="dd04", state="dismissed", why="By design", **_FAULT),
    ],
}
HOSTILE_REVIEW = {
    "summary": HOSTILE,
    "findings": [
        finding(
            HOSTILE,
            "confirmed",
            severity=HOSTILE,
            path=HOSTILE,
            line=1,
            votes=[{**vote(HOSTILE, HOSTILE, {"url": HOSTILE, "quote": HOSTILE}), HOSTILE: HOSTILE}],
        )
    ],
}


def returning(result, before=""):
    return f"{before}\nreturn {json.dumps(result)}"


def reviewing(flow, before=""):
    """A script that returns REVIEW, and has really read what that cites."""
    flow.write("src/a.py", "first\nsecond\na seen quote\n")
    return returning(REVIEW, f"{before}\nawait flow.read('src/a.py')")


HOSTILE_SCRIPT = returning(
    HOSTILE_REVIEW,
    f"""
    export const meta = {{ name: {json.dumps(HOSTILE)}, description: {json.dumps(HOSTILE)} }}
    const hostile = {json.dumps(HOSTILE)}
    phase(hostile)
    log(hostile)
    await agent(hostile, {{ label: hostile }})
    await agent('REFUSE-ME', {{ label: '::error::label' }})
    flow.verdict('rejected', hostile)
    """,
)


PYTHON = shlex.quote(sys._base_executable)
CALC = "def half(n):\n    return n // 2\n"
ODD = {
    "command": f"{PYTHON} test_odd.py",
    "files": {"test_odd.py": "import calc\nassert calc.half(3) == 1.5, calc.half(3)\nprint('all is well')\n"},
    "control": {"edits": [{"path": "calc.py", "old": "n // 2", "new": "n / 2"}]},
}
# What a view or a CI runner could mangle. The script passes under the control only if all of it survives.
AWKWARD = "::error::x\n  ::y\n##[group] ##vso[z] ``` </details> </script>\n\ttab\xa0\u3000 é \x1b end \r\n \n"
FRAGILE = {
    **ODD,
    "files": {
        "data.txt": AWKWARD,
        "test_odd.py": f"assert open('data.txt', 'rb').read().hex() == '{AWKWARD.encode().hex()}'\n"
        + ODD["files"]["test_odd.py"],
    },
}


def experimenting(experiment=ODD, more=""):
    """A script whose one finding rests on the experiment. `more` has further keys for that finding."""
    return f"""
        const tried = flow.experiment({json.dumps(experiment)})
        await tried
        const experiment = {{ call: tried.call, command: 'forged', result: {{ reason: 'forged' }} }}
        const fault = {{ title: 'half(3) is 1', outcome: 'confirmed', severity: 'P1', path: 'calc.py' }}
        return {{ summary: '', findings: [{{ ...fault, basis: 'experiment', experiment, {more} }}] }}
    """


def reproduced(flow, script):
    done = subprocess.run(["bash"], input=script, cwd=flow.workspace, capture_output=True, text=True)
    return [row for row in done.stdout.splitlines() if ": exit code " in row]


def markdown(flow):
    return flow.cli("report", "last", "--format", "md").stdout


def sarif(flow):
    log = flow.cli("report", "last", "--format", "sarif").result
    assert log["version"] == "2.1.0"
    return log["runs"][0]


def page_data(flow):
    page = flow.cli("report", "last", "-o", "-").stdout
    return json.loads(re.search(r'<script id="data" type="application/json">(.*?)</script>', page)[1])


def assert_in_order(output, *parts):
    assert re.search(".*".join(map(re.escape, parts)), output, re.DOTALL), output


def assert_harmless(output):
    """Nothing in it would act on a terminal or on a CI runner."""
    assert not set(output) & set("\x1b\x07\x9b\u202e\r")
    assert not [row for row in output.split("\n") if row.lstrip().startswith("::")]
    assert "##[" not in output


def hold_replies(api):
    """Prompts with HOLD get no answer until the event that this gives is set."""
    release = threading.Event()

    async def reply(request):
        while "HOLD" in request.prompt and not release.is_set():
            await asyncio.sleep(0.02)
        return default_reply(request)

    api.reply = reply
    return release
