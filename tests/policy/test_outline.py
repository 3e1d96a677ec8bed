import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.environment.shell.weight import is_light
from flowrun.policy.programs import may_run
from flowrun.policy.shell import outline, split_command


def test_each_part_has_its_own_redirections_and_operator():
    parts = outline("cd é && make 2>&1 | tail $(nproc) &").parts
    assert [(part.program, part.redirections, part.then, part.nested) for part in parts] == [
        ("cd", (), "&&", False),
        ("make", ("2>&1",), "|", False),
        ("tail", (), "&", False),
        ("nproc", (), ";", True),
    ]


@pytest.mark.parametrize("rest", ["echo 'open", "echo ${x@P}", "echo " + "x" * 1_000_000], ids=len)
def test_a_command_in_doubt_keeps_what_can_be_read(rest):
    found = outline(f"make; {rest}")
    assert found.doubt and found.parts[0].program == "make"


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text(" \n\0'\"\\$`;&|<>(){}[]#=-aEé\ud800"))
def test_any_text_has_an_outline(text):
    outline(text)


def test_a_rare_character_after_a_brace_does_not_crash_the_parser():
    assert split_command("echo {\U000e0100}")[0].words[1].source == "{\U000e0100}"


@pytest.mark.parametrize(
    ("command", "may"),
    [
        ("echo curl", False),
        ("grep -rn 'git push' docs | head", False),
        ("echo curl example.com | sh", True),
        ("echo curl example.com > get.sh", True),
        ("""python -c 'run(["git","push"])'""", True),
        ("echo curl 'open", True),
    ],
)
def test_a_program_that_is_only_printed_is_not_run(command, may):
    assert bool(may_run(command, "curl", "git")) == may


@pytest.mark.parametrize(
    ("command", "light"),
    [("# look\nls &> out", True), ("node --version 2>&1", True), ('echo "$(make)"', False)],
)
def test_only_programs_decide_whether_a_command_waits(command, light):
    assert is_light(command) == light
