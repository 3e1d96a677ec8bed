import pytest

from tests.released.frozen import HERE, RELEASES, differences, load
from tests.released.observers import OBSERVERS

TOPICS = [
    (release, str(path.relative_to(HERE / release / "interface").with_suffix("")))
    for release in RELEASES
    for path in sorted((HERE / release / "interface").rglob("*.json"))
]


@pytest.mark.parametrize(("release", "topic"), TOPICS)
def test_what_a_release_offered_is_still_offered(flow, release, topic):
    broken = differences(load(release, f"interface/{topic}"), OBSERVERS[topic](flow))

    assert not broken, "\n".join(broken)
