"""Runs that a release recorded. They are compared with what that release made of them."""

import pytest

from tests.released.frozen import HERE, RELEASES, differences, load
from tests.released.records import reading, scenarios, snapshot

RECORDS = [
    (release, path.name) for release in RELEASES for path in sorted((HERE / release / "records").iterdir())
]

pytestmark = [
    pytest.mark.parametrize(("release", "name"), RECORDS),
    pytest.mark.slow(but=["0.1.0", "steered", "reused"]),
]


@pytest.fixture(autouse=True)
def recorded_run(flow, release, name):
    snapshot.restore(flow, release, name)
    flow.api.reply = scenarios.reply


@pytest.fixture
def expected(release, name):
    return lambda part: load(release, f"records/{name}/{part}")


def test_a_record_gives_the_json_that_its_release_gave(flow, expected):
    broken = differences(expected("json-views"), reading.json_views(flow))

    assert not broken, "\n".join(broken)


def test_a_record_shows_all_that_its_release_showed(flow, expected):
    shown = reading.text_views(flow)

    assert not [
        (view, word)
        for view, words in expected("text-views").items()
        for word in words
        if word not in shown[view]
    ]


def test_a_record_resumes_without_repeating_finished_work(flow, expected):
    then = expected("resumed")

    now = reading.resumed(flow, then.pop("flags"))

    assert now["requests"] == then["requests"], (now["result"], flow.api.violations)
    assert now["files"] == then["files"]
    assert differences(then, now) == []


def test_a_record_can_be_removed_with_its_worktrees(flow):
    assert flow.cli("rm", "last", "--force").code == 0

    assert flow.cli("runs", "--json").result == []
    assert flow.git("branch", "--format=%(refname:short)").split() == ["main"]
