"""What a request costs, and the models that the aliases stand for."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import ConfigDict, Field

from flowrun.core.data import Data
from flowrun.core.messages import Usage

ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
# Dollars per million tokens: input, output, cache read.
# genai-prices has the same rates, but every run would have to load its whole catalogue for these four.
_LIST = {
    "claude-haiku-5-5": (0.10, 0.50, 0.01),
    "claude-sonnet-5-6": (2.0, 10.0, 0.10),
    "claude-opus-5-6": (4.0, 20.0, 0.20),
    "claude-fable-5-2": (8.0, 40.0, 0.20),
}
_LONG_PROMPT = 100_000
_LONG_PROMPT_FACTOR = {"claude-haiku-5-5": 5}
_CACHE_WRITE_FACTOR = 1.25
_SEARCH = 0.01

# The same model under a dated id, or a cloud's: `bedrock/us.anthropic.claude-opus-5-6-v1:0`.
_LISTED = re.compile(rf"(?:.*[./])?({'|'.join(_LIST)})(?:[-@]\d{{8}})?(?:-v\d+(?::\d+)?)?")
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Price(Data):
    """A `[prices.ID]` table of the user's config.toml, in dollars per million tokens."""

    model_config = ConfigDict(extra="forbid")

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    """Default: the input price."""
    cache_write: Dollars | None = None
    """Default: 1.25 times the input price."""


def cost_of(model: str, usage: Usage, prices: Mapping[str, Price], *, listed: bool = True) -> float | None:
    """One request's dollars by the user's `prices`, else by Anthropic's list; None if neither has it."""
    if model.startswith("claude-code/") and (alias := model.partition("/")[2]) in ALIASES:
        model = ALIASES[alias]
    if price := _users_price(model, prices):
        given, made, read, written = price.input, price.output, price.cache_read, price.cache_write
    elif listed and (found := _LISTED.fullmatch(model)):
        factor = _LONG_PROMPT_FACTOR.get(found[1], 1) if usage.prompt_tokens > _LONG_PROMPT else 1
        given, made, read = (rate * factor for rate in _LIST[found[1]])
        written = None
    else:
        return None
    tokens = (
        usage.input_tokens * given
        + usage.output_tokens * made
        + usage.cache_read_tokens * (given if read is None else read)
        + usage.cache_write_tokens * (given * _CACHE_WRITE_FACTOR if written is None else written)
    )
    return tokens / 1e6 + usage.web_searches * _SEARCH


def _users_price(model: str, prices: Mapping[str, Price]) -> Price | None:
    names = (model, model.partition("/")[2], *(alias for alias, id in ALIASES.items() if id == model))
    return next((prices[name] for name in names if name in prices), None)
