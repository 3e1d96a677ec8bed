"""Evaluations that a release began. They are compared with what that release made of them."""

import pytest

from tests.released.frozen import HERE, RELEASES, differences, load
from tests.released.records import reading, scenarios, snapshot

EVALUATIONS = [
    (release, path.name) for release in RELEASES for path in sorted((HERE / release).glob("evaluations/*"))
]

pytestmark = pytest.mark.parametrize(("release", "name"), EVALUATIONS)


@pytest.fixture(autouse=True)
def recorded_evaluation(flow, release, name):
    snapshot.restore(flow, release, name, "evaluations")
    flow.api.reply = scenarios.reply


def test_an_evaluation_gives_the_figures_that_its_release_gave(flow, release, name):
    broken = differences(load(release, f"evaluations/{name}/json-view"), reading.evaluation_view(flow))

    assert not broken, "\n".join(broken)


def test_an_evaluation_resumes_without_repeating_finished_work(flow, release, name):
    broken = differences(load(release, f"evaluations/{name}/resumed"), reading.evaluation_resumed(flow))

    assert not broken, "\n".join(broken)


def test_an_evaluation_can_be_removed_with_its_runs(flow):
    assert flow.cli("rm", "last").code == 0

    assert [*flow.state.glob("runs/*"), *flow.state.glob("evals/*")] == []
