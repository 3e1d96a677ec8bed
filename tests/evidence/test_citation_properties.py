import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.core.tool_results import Sighting
from flowrun.evidence.citations import NotFound, Sightings

seeded = settings(derandomize=True, deadline=None, database=None)
word = st.text("abcxyzé(){}=+.*_019", min_size=1, max_size=6)
line = st.lists(word, min_size=1, max_size=5).map(" ".join)


@st.composite
def passages(draw):
    """A file whose lines are all different, and a stretch of it."""
    lines = [
        f"row{number}x = {text}" for number, text in enumerate(draw(st.lists(line, min_size=1, max_size=12)))
    ]
    start = draw(st.integers(0, len(lines) - 1))
    return lines, start, draw(st.integers(start + 1, len(lines)))


def shown(lines, first=1):
    return Sighting(kind="file", source="/w/a.py", text="\n".join(lines), line=first)


@seeded
@given(
    passages(),
    st.sampled_from(["{1}", "  {1}\t", "{0:6}\t{1}", "{0}: {1}", "{0}→{1}", "a.py:{0}:{1}"]),
    st.data(),
)
def test_an_honest_quote_is_found_on_its_true_line_however_the_file_was_read(passage, form, data):
    lines, start, end = passage
    cut = data.draw(st.integers(0, len(lines)))
    seen = [shown(part, first) for part, first in ((lines[:cut], 1), (lines[cut:], cut + 1)) if part]
    quote = "\n".join(form.format(number + 1, lines[number]) for number in range(start, end))
    citation = {"path": "a.py", "line": data.draw(st.integers(-5, 500)), "quote": quote}
    assert Sightings(seen, "/w").check(citation) == start + 1


@seeded
@given(passages(), st.data())
def test_one_changed_character_is_never_found(passage, data):
    lines, start, end = passage
    quote = "\n".join(lines[start:end])
    at = data.draw(st.integers(0, len(quote) - 1))
    with pytest.raises(NotFound):
        Sightings([shown(lines)], "/w").check({"path": "a.py", "quote": f"{quote[:at]}Q{quote[at + 1 :]}"})


@seeded
@given(passages())
def test_a_line_that_was_not_shown_is_never_found(passage):
    lines, start, end = passage
    seen = [shown(lines[:start]), shown(lines[start + 1 :], start + 2)]
    with pytest.raises(NotFound):
        Sightings(seen, "/w").check({"path": "a.py", "quote": "\n".join(lines[start:end])})


@seeded
@given(
    st.dictionaries(
        st.sampled_from(["path", "line", "quote", "command", "code", "url", "absent", "screenshot"]),
        st.one_of(st.none(), st.text(), st.integers(), st.booleans(), st.lists(st.text())),
    )
)
def test_an_agent_that_saw_nothing_can_cite_nothing(citation):
    with pytest.raises(NotFound):
        Sightings([], "/w").check(citation)
