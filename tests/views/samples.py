"""Scripts and texts that the tests of several views share."""

import asyncio
import json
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
