import json
import os

import pytest

from flowrun.environment.shell.weight import is_light


@pytest.mark.parametrize(
    ("command", "light"),
    [
        ("git diff HEAD~1 -- 'a; make' 2>&1 | head -5", True),
        ("cd src && for f in *.py; do wc -l $f; done", True),
        ("cat > x.py <<'EOF'\nmake all\nEOF", True),
        ("python3 -c 'print(1)'; node --version", True),
        (["git", "commit", "-m", "a; make"], True),
        ("cd app && CI=1 npm test | tail", False),
        ("echo $(cargo build)", False),
        ("ls | xargs pytest", False),
        (["bash", "-c", "make"], False),
        ("./run-tests.sh", False),
    ],
)
def test_commands_are_told_apart_by_their_programs(command, light):
    assert is_light(command) == light


@pytest.mark.slow
def test_heavy_commands_take_turns_and_a_light_one_does_not_wait(flow, any_back_end):
    cores = sorted(os.sched_getaffinity(0))
    heavy = "sh -c 'date +%s.%N; sleep 3; date +%s.%N'"
    os.sched_setaffinity(0, cores[:2])
    try:
        commands = json.dumps([heavy, heavy, heavy, "date +%s.%N"])
        out = flow.run(f"return await Promise.all({commands}.map((one) => flow.exec(one)))")
    finally:
        os.sched_setaffinity(0, cores)

    *spans, (light,) = ([float(word) for word in one["stdout"].split()] for one in out.result)
    first, _, last = sorted(spans)
    assert light < last[0] and min(span[1] for span in spans) <= last[0] and first[0] < last[0]


@pytest.mark.parametrize(
    "command",
    [
        "mv jest_setup.js /tmp/",
        "mkdir /tmp/go-build && mv jest_setup.js /tmp/go-build",
        "mkdir /tmp/jest_old && cp jest_setup.js /tmp/jest_old && echo new > jest_setup.js",
    ],
)
def test_a_file_that_goes_to_the_temp_folder_lasts_whatever_its_name(flow, any_back_end, command):
    flow.write("jest_setup.js", "the user's\n")
    litter = "mkdir /tmp/pytest-of-me && echo 1 > /tmp/pytest-of-me/left"

    flow.use_tools([("Bash", {"command": f"{litter} && {command}"})], "--allow", "write")

    kept = [one.read_text() for one in flow.state.glob("work/*/tmp/**/*") if one.is_file()]
    assert kept == ["the user's\n"]
