"""What a model behind the Messages API takes: as its name suggests, less what its server refuses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from flowrun.core.messages import Effort, Request
from flowrun.models.providers.errors import ServerError

# Thinking counts toward these. Claude Code asks for the first of its current models, and for the last of
# a model that it does not know.
_LONGEST, _LONG, _USUAL = 128_000, 64_000, 32_000
_HIGHEST: frozenset[Effort] = frozenset({"xhigh", "max"})
_ALL: frozenset[Effort] = frozenset(get_args(Effort))

# As in claude-opus-4-6, anthropic/claude-opus-4.6, claude-3-5-haiku and claude-opus-4-20250514.
_VERSION = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?:[-.](\d{1,2}))?(?!\d)")
_ABOUT_LIMIT = re.compile(r"max(imum)?[ _]?((output|completion|new)[ _]?)?tokens", re.I)
_NUMBER = re.compile(r"\b\d{4,}\b")


@dataclass(frozen=True, kw_only=True)
class Abilities:
    usual_tokens: int
    most_tokens: int
    efforts: frozenset[Effort]
    thinking: Literal["ask", "as it is", "refused"]
    """Later models think unasked, and earlier ones cannot choose for themselves how much."""
    formats: bool = True

    @classmethod
    def of(cls, model: str, max_tokens: int | None) -> "Abilities":
        """`max_tokens` is the user's limit."""
        found = _VERSION.search(model.lower())
        version = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
        if not found or version >= (4, 7):
            efforts = _ALL
        elif version == (4, 6):
            efforts = _ALL - {"xhigh"}
        else:
            efforts = _ALL - _HIGHEST if version == (4, 5) and "opus" in model.lower() else frozenset()
        return cls(
            usual_tokens=max_tokens or (_LONGEST if version >= (4, 6) else _USUAL),
            most_tokens=max_tokens or _LONGEST,
            efforts=efforts,
            thinking="ask" if (4, 6) <= version < (5, 0) else "as it is",
        )

    def effort(self, request: Request) -> Effort | None:
        """The nearest that the model has, since a script does not know which model it will be given."""
        wanted = request.effort
        nearest = "high" if wanted in _HIGHEST - self.efforts else wanted
        return nearest if nearest in self.efforts else None

    def max_tokens(self, request: Request) -> int:
        needed = _LONGEST if request.thinks_long else _LONG if self.effort(request) in _HIGHEST else 0
        return min(max(self.usual_tokens, needed), self.most_tokens)

    def after(self, error: ServerError, sent: dict[str, Any]) -> "Abilities | None":
        """What to try next, if the refusal may be of something in the body that it can do without."""
        if error.status not in (400, 422):
            return None
        words, output = error.message.lower(), sent.get("output_config", {})
        if limit := _lower_limit(error, sent["max_tokens"]):
            return replace(self, most_tokens=limit)
        if error.is_overflow:
            return None
        if (effort := output.get("effort")) and "effort" in words:
            return replace(self, efforts=self.efforts - {effort} if effort in _HIGHEST else frozenset())
        if "thinking" in sent and "thinking" in words and "block" not in words:
            return replace(self, thinking="refused")
        # Servers refuse a format in many ways, and the engine checks the result itself.
        if "format" in output:
            return replace(self, formats=False)
        return replace(self, efforts=frozenset()) if effort and "output_config" in words else None

    def warnings(self, request: Request) -> Iterator[str]:
        if (effort := self.effort(request)) != request.effort:
            outcome = f'at "{effort}"' if effort else "at its own default"
            yield f'{request.model} does not take effort "{request.effort}", so it runs {outcome}'
        if self.thinking == "refused":
            yield f"{request.model} runs without thinking, since its server refused that"


def _lower_limit(error: ServerError, sent: int) -> int | None:
    numbers = [int(number) for number in _NUMBER.findall(re.sub(r"(?<=\d),(?=\d{3})", "", error.message))]
    usual = _USUAL if sent > _USUAL else None
    if error.is_overflow:
        # Some servers count the longest reply against the context.
        return usual if sent in numbers else None
    if _ABOUT_LIMIT.search(error.message):
        return max((number for number in numbers if number < sent), default=usual)
    return None
