import pytest


@pytest.mark.parametrize(
    "options",
    [
        {"tools": ["Skill(pdf)"]},
        {"tools": ["Skill(p*)", "Skill(other)"]},
        {"disallowedTools": ["Skill(Ship *)"]},
        {"disallowedTools": ["Skill(plugin:deploy)"]},
    ],
)
def test_a_skill_rule_holds_by_whatever_name_the_skill_is_called(flow, options):
    flow.write(".claude/skills/pdf/SKILL.md", "Open with care.")
    flow.write(".claude/skills/deploy/SKILL.md", "---\nname: ship\n---\nPush the button.")
    uses = [("Skill", {"skill": name}) for name in ("pdf", "ship", "/DEPLOY")]

    allowed, *refused = flow.use_tools(uses, options=options)

    assert "Open with care." in allowed.text
    assert all(one.is_error and "Skill(" in one.text and "button" not in one.text for one in refused)
