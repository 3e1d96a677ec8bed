"""Names that lead to an installed program or to a gateway."""

import pytest

from flowrun.models.names import Names


@pytest.mark.parametrize(
    ("name", "resolved", "program"),
    [
        ("claude-code/sonnet", "claude-code/sonnet", "claude-code"),
        ("Claude-Code/Opus[1m]", "claude-code/Opus[1m]", "claude-code"),
        ("CODEX/gpt-5.5", "codex/gpt-5.5", "codex"),
        ("opus", "claude-opus-5-6", None),
        ("openai/codex/x", "openai/codex/x", None),
    ],
)
def test_a_program_gets_its_model_as_it_was_given(name, resolved, program):
    names = Names("haiku", {}, [], [])

    assert (names.resolve(name), names.program(resolved)) == (resolved, program)


@pytest.mark.parametrize(
    ("providers", "own"), [(["codex"], []), (["Codex"], []), ([], ["codex/x"]), ([], ["all"])]
)
def test_the_users_own_provider_or_model_wins_over_a_program(providers, own):
    names = Names("haiku", {}, providers, own)

    assert names.program(names.resolve("codex/x")) is None
