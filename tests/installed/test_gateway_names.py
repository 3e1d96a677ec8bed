"""Behind a gateway, Claude Code and flowrun ask for the same models."""

import json

import pytest

from tests.installed.differential import compare

NAMES = [
    "opus",
    "best",
    "opusplan",
    "fable",
    "haiku",
    "sonnet[1m]",
    "GLM-5",
    "moonshot/kimi-k3",
    "default",
    "Opus",
    "glm[1m]",
    "sonnet-4.5",
    "opusplan[1m]",
]
CHOSEN = {
    f"ANTHROPIC_DEFAULT_{alias}_MODEL": f"anthropic/my-{alias.lower()}"
    for alias in ("HAIKU", "SONNET", "OPUS", "FABLE")
}


@pytest.mark.parametrize("variables", [{}, CHOSEN], ids=["plain", "variables"])
def test_a_name_gives_the_same_model(tmp_path, variables):
    script = f"""return await parallel({json.dumps(NAMES)}.map((model, n) => () =>
        agent(`[[a${{n}}]]`, {{ model }})))"""

    theirs, ours = (
        {NAMES[int(name[1:])]: agent.requests[0].model for name, agent in outcome.agents.items()}
        for outcome in compare(tmp_path, {}, script, env=variables)
    )

    assert (ours, len(ours)) == (theirs, len(NAMES))
