import pytest

from tests.sandbox.probes import bash

pytestmark = pytest.mark.usefixtures("back_end")


@pytest.mark.slow
@pytest.mark.parametrize("tracked", [True, False], ids=["tracked", "untracked"])
@pytest.mark.parametrize(
    "name",
    ["data/{}.key", "data/{}.key/in"],
    ids=["files", "folders"],
)
def test_a_rule_can_hide_thousands(flow, tracked, name):
    secrets = {name.format(number): "secret" for number in range(3500)}
    flow.repo({"data/open.txt": "open\n", **(secrets if tracked else {})})
    for path in () if tracked else secrets:
        flow.write(path, "secret")

    seen, _ = bash(
        flow,
        ["grep -rhs . data", "echo more >> data/open.txt; git commit -qam More"],
        *("--allow", "commit"),
        disallowedTools=["Read(*.key)"],
    )

    assert seen.text.startswith("open") and "secret" not in seen.text
    assert flow.git("ls-tree", "-r", "HEAD").count(".key") == 3500 * tracked
    assert all((flow.workspace / path).read_text() == "secret" for path in secrets)


def test_a_hidden_tracked_file_outlasts_whatever_a_command_does_to_its_cover(flow):
    secrets = {"data/a.key": "secret", "data/b.key/in": "secret"}
    flow.repo(secrets)
    commands = [
        "chmod -R 700 data; cat data/a.key data/b.key/in",
        "echo new > data/a.key; echo new > data/b.key/in",
        "mv data moved; cat moved/a.key moved/b.key/in",
        "rm -rf data; cat data/a.key data/b.key/in",
        "git commit -qam Gone; cat data/a.key data/b.key/in",
    ]

    told = bash(flow, commands, "--allow", "commit", disallowedTools=["Read(*.key)"])

    assert not any("secret" in one.text for one in told)
    assert all((flow.workspace / path).read_text() == "secret" for path in secrets)
    assert flow.git("ls-tree", "-r", "HEAD", "data").count(".key") == 2
