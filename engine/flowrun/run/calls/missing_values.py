"""Finds the marks that a missing or unformatted value leaves in a prompt."""

import itertools
import re

# Code and findings that were pasted into a prompt speak of undefined too, in a few known ways.
_CODE_BEFORE = re.compile(r"(?:[!=]==? ?['\"]?|\b(?:return|returns|be|an|of|or) |[|?] |`)$")
_CODE_AFTER = re.compile(r"[;`]| (?:behaviou?r|variable|name|reference|symbol|method)")
_LOOKS = 20


def missing_values(prompt: str, source: str) -> list[str]:
    words = [word for word in ("undefined", "[object Object]") if word in prompt]
    hits = {word: itertools.islice(re.finditer(re.escape(word), prompt), _LOOKS) for word in words}
    return [word for word in words if any(_inserted(prompt, hit, source) for hit in hits[word])]


def _inserted(prompt: str, hit: re.Match[str], source: str) -> bool:
    before, after = prompt[max(0, hit.start() - 10) : hit.start()], prompt[hit.end() : hit.end() + 12]
    # What the author typed stands in the script, with its neighbours.
    if (len(before) > 2 and before[-5:] + hit[0] in source) or (
        len(after) > 2 and hit[0] + after[:5] in source
    ):
        return False
    return hit[0] != "undefined" or not (_CODE_BEFORE.search(before) or _CODE_AFTER.match(after))
