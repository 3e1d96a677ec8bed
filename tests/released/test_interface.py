import pytest

from tests.released.frozen import HERE, RELEASES, differences, load
from tests.released.observers import OBSERVERS

SLOW = ("bundled/gate", "live/hook", "live/steering")
TOPICS = sorted(
    {
        str(path.relative_to(HERE / release / "interface").with_suffix(""))
        for release in RELEASES
        for path in (HERE / release / "interface").rglob("*.json")
    }
)


@pytest.mark.parametrize(
    "topic", [pytest.param(topic, marks=[pytest.mark.slow] * (topic in SLOW)) for topic in TOPICS]
)
def test_what_a_release_offered_is_still_offered(flow, topic):
    now = OBSERVERS[topic](flow)

    broken = [
        f"{release}: {difference}"
        for release in RELEASES
        if (HERE / release / "interface" / f"{topic}.json").exists()
        for difference in differences(load(release, f"interface/{topic}"), now)
    ]

    assert not broken, "\n".join(broken)
