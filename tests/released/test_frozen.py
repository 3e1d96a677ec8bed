import pytest

from tests.released.frozen import differences, shape


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"a": [{"b": 1}]}, {"a": [{"b": 1.0, "c": 2}], "d": 3}),
        ({"choices": ["a"]}, {"choices": ["b", "a"]}),
        ({"required": ["a"]}, {"required": []}),
        (shape([{"type": "a"}]), shape([{"type": "a", "new": 1}, {"type": "b"}])),
    ],
)
def test_an_addition_is_allowed(then, now):
    assert differences(then, now) == []


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"a": [{"b": None}]}, {"a": [{"c": None}]}),
        ({"a": 1}, {"a": True}),
        ({"a": [1]}, {"a": [1, 2]}),
        ({"choices": ["a", "b"]}, {"choices": ["a"]}),
        ({"required": []}, {"required": ["a"]}),
        (shape({"a": 1}), shape({"a": "1"})),
        (
            shape([{"type": "a", "x": 1}, {"type": "b", "x": 1}]),
            shape([{"type": "a", "x": 1}, {"type": "b"}]),
        ),
    ],
)
def test_a_break_is_found(then, now):
    assert len(differences(then, now)) == 1
