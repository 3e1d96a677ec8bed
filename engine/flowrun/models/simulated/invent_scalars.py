"""Strings and numbers that suit their property's name, and still show that they were made up."""

import math
import random
import re
import string
from fractions import Fraction
from re import _parser  # type: ignore[attr-defined]  # Python has no public parser of patterns.
from typing import Any

import regex

_LONGEST = 100_000
_FORMATS = {
    "date-time": "2000-01-{day:02}T12:00:00Z",
    "date": "2000-01-{day:02}",
    "time": "12:{day:02}:00Z",
    "duration": "P{day}D",
    "email": "simulated-{n}@example.com",
    "hostname": "simulated-{n}.example.com",
    "ipv4": "192.0.2.{day}",
    "ipv6": "2001:db8::{n}",
    "uri": "https://example.com/simulated/{n}",
    "url": "https://example.com/simulated/{n}",
    "uuid": "00000000-0000-4000-8000-{n:012}",
}
# By the last word of the property's name, in the singular.
_STRINGS = {
    "file path filename filepath": "simulated/file-{n}.txt",
    "dir directory folder cwd root": "simulated/folder-{n}",
    "location": "simulated/file-{n}.txt:{day}",
    "url uri link href website": _FORMATS["url"],
    "email": _FORMATS["email"],
    "date": _FORMATS["date"],
    "timestamp at": _FORMATS["date-time"],
    "command cmd": "echo simulated {n}",
    "sha commit hash": "0000{n:04}",
    "version": "0.0.{n}-simulated",
    "id key slug name label tag branch": "simulated-{n}",
}
_NUMBERS = {
    "line": (1, 200),
    "confidence probability likelihood ratio rate weight": (0, 1),
    "percent percentage pct coverage": (0, 100),
    "index idx": (0, 1),
    "code failed failure error": (0, 1),
    "count total": (0, 5),
    "year": (2000, 2030),
}
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}
_ALPHABET = string.ascii_letters + string.digits + " " + string.punctuation


def invent_string(schema: dict[str, Any], name: str, chance: random.Random) -> str:
    usual = _FORMATS.get(str(schema.get("format"))) or _by_name(_STRINGS, name)
    text = (usual or "Simulated {name} {n}").format(
        name=name or "text", n=chance.randint(1, 9999), day=chance.randint(1, 28)
    )
    shortest, longest = int(min(schema.get("minLength", 0), _LONGEST)), schema.get("maxLength")
    text = (text + " simulated" * (shortest // 10 + 1))[: max(shortest, len(text))]
    if longest is not None and len(text) > longest:
        # The number stays, so that short strings still differ.
        text = f"sim{chance.randint(1, 9999)}".ljust(shortest, "x")[-int(longest) :] if longest else ""
    if "pattern" in schema and not matches(schema["pattern"], text):
        return sample_pattern(schema["pattern"], chance, stretch=max(3, shortest * chance.randint(0, 2)))
    return text


def invent_number(
    schema: dict[str, Any], name: str, chance: random.Random, *, whole: bool, spread: int
) -> float:
    """`spread` is how many different values there should be to choose from, at the least."""
    least = max((schema[key] for key in ("minimum", "exclusiveMinimum") if key in schema), default=-math.inf)
    most = min((schema[key] for key in ("maximum", "exclusiveMaximum") if key in schema), default=math.inf)
    low, high = (least, most) if most - least <= 1000 else _usual_range(schema, name)
    if not whole and "multipleOf" not in schema and most - least < 0.05:
        return float(least + (most - least) * chance.uniform(0.1, 0.9))
    unit = _exact(schema.get("multipleOf", 1 if whole or high - low > 2 else 0.01))
    unit = Fraction(unit.numerator) if whole else unit

    # From here on, numbers count units.
    first, last = math.ceil(_exact(low) / unit), math.floor(_exact(high) / unit)
    floor = math.ceil(_exact(least) / unit) if math.isfinite(least) else -math.inf
    ceiling = math.floor(_exact(most) / unit) if math.isfinite(most) else math.inf
    floor += float(floor * unit) == schema.get("exclusiveMinimum")
    ceiling -= float(ceiling * unit) == schema.get("exclusiveMaximum")
    width = max(last - first, spread)
    first = int(max(min(first, ceiling - width), floor))
    number = unit * chance.randint(first, max(first, int(min(first + width, ceiling))))
    return int(number) if number.denominator == 1 else float(number)


def _exact(number: float) -> Fraction:
    return Fraction(str(number))


def _usual_range(schema: dict[str, Any], name: str) -> tuple[float, float]:
    said = re.search(r"(\d+(?:\.\d+)?) ?(?:-|–|\.\.|to) ?(\d+(?:\.\d+)?)", str(schema.get("description")))
    if said and float(said[1]) < float(said[2]) < 1e9:
        return float(said[1]), float(said[2])
    return _by_name(_NUMBERS, name) or (1, 10)


def _by_name(table: dict[str, Any], name: str) -> Any:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    last = words[-1].lower().removesuffix("s") if words else ""
    return next((value for names, value in table.items() if last in names.split()), None)


def matches(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=0.05))
    except (regex.error, TimeoutError):
        return False


def sample_pattern(pattern: str, chance: random.Random, *, stretch: int = 3) -> str:
    """A string that probably matches: look-arounds are ignored."""
    # Not rstr: for one seed, what it picks from a class such as [^,] differs from process to process.
    groups: dict[int, str] = {}

    def sample(nodes: Any) -> str:
        return "".join(one(str(opcode), detail) for opcode, detail in nodes)[:_LONGEST]

    def one(opcode: str, detail: Any) -> str:
        match opcode:
            case "LITERAL":
                return chr(detail)
            case "ANY":
                return chance.choice(string.ascii_lowercase)
            case "NOT_LITERAL":
                return chance.choice(string.ascii_lowercase.replace(chr(detail), ""))
            case "IN":
                return chance.choice(_members(detail))
            case "BRANCH":
                return sample(chance.choice(detail[1]))
            case "SUBPATTERN":
                groups[detail[0]] = sample(detail[3])
                return groups[detail[0]]
            case "GROUPREF":
                return groups.get(detail, "")
            case "MAX_REPEAT" | "MIN_REPEAT":
                times = chance.randint(detail[0], min(detail[1], detail[0] + stretch))
                return "".join(sample(detail[2]) for _ in range(min(times, 1000)))
        return ""

    return sample(_parser.parse(_readable(pattern)))


def _members(items: list[tuple[Any, Any]]) -> str:
    members = ""
    for opcode, detail in items:
        if str(opcode) == "LITERAL":
            members += chr(detail)
        elif str(opcode) == "RANGE":
            members += "".join(map(chr, range(detail[0], min(detail[1], detail[0] + 200) + 1)))
        elif str(opcode) == "CATEGORY":
            escape = _CATEGORIES[str(detail).rpartition("_")[2]]
            members += "".join(re.findall(escape.upper() if "NOT" in str(detail) else escape, _ALPHABET))
    if str(items[0][0]) != "NEGATE":
        return members
    others = [character for character in _ALPHABET if character not in members]
    return "".join(others[:26]) or "é"


def _readable(pattern: str) -> str:
    """A JavaScript pattern as Python reads it, near enough; empty if it cannot."""
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern).replace("[^]", ".")
    pattern = re.sub(
        r"\\p\{(\w+)\}", lambda found: {"Lu": "A", "N": "1", "Nd": "1"}.get(found[1], "a"), pattern
    )
    try:
        re.compile(pattern)
    except re.error:
        return ""
    return pattern
