"""What a request costs, and the models that the aliases stand for."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from flowrun.core.data import Data
from flowrun.core.messages import Usage

ALIASES = {
    "haiku": "claude-haiku-5-5",
    "sonnet": "claude-sonnet-5-6",
    "opus": "claude-opus-5-6",
    "fable": "claude-fable-5-2",
}
SYNONYMS = {"best": "opus", "opusplan": "sonnet"}
"""Claude Code's other names, as it resolves them for an agent when it has an API key."""
# Dollars per million tokens: input, output, cache read.
# genai-prices has the same rates, but these four spare most runs the loading of its catalogue.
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

# The same model under a dated id, or a cloud's: `us.anthropic.claude-opus-5-6-v1:0`.
_LISTED = re.compile(rf"(?:.*[./])?({'|'.join(_LIST)})(?:[-@]\d{{8}})?(?:-v\d+(?::\d+)?)?")
# The catalogue's name for each type of provider that serves Claude, and for other providers' usual names.
_CLAUDE_SELLERS = {"anthropic": "anthropic", "bedrock": "aws", "vertex": "google", "foundry": "azure"}
_OTHER_SELLERS = {"gemini": "google", "xai": "x-ai", "moonshot": "moonshotai"}
_MAKERS = {"claude-code": "anthropic", "codex": "openai"}
URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}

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


class Tariff:
    """What one resolved model costs: by the user's prices, else by the list of whoever serves it."""

    def __init__(
        self, model: str, prices: Mapping[str, Price], providers: Mapping[str, Mapping[str, Any]] | None
    ) -> None:
        """`providers` are the user's tables, or None if no provider serves the model."""
        name, self._id = model.split("/", 1) if "/" in model else ("anthropic", model)
        if providers is not None and name in _MAKERS and name not in providers:
            name, bare = _MAKERS[name], self._id.lower().removesuffix("[1m]")
            self._id = ALIASES.get(SYNONYMS.get(bare, bare), bare)
        aliases = (alias for alias, id in ALIASES.items() if (name, self._id) == ("anthropic", id))
        self._price = next((prices[one] for one in (model, self._id, *aliases) if one in prices), None)
        self._url = self._seller = self._usual = None
        if self._price or providers is None:
            return
        table = providers.get(name, {})
        kind = table.get("type") or name
        self._url = table.get("base_url") or os.environ.get(URL_VARIABLES.get(name, ""))
        self._seller = _CLAUDE_SELLERS.get(kind) or _OTHER_SELLERS.get(name.lower(), name.lower())
        if kind in _CLAUDE_SELLERS and (found := _LISTED.fullmatch(self._id)):
            self._usual = found[1]
        if name == "ollama" and not self._url:
            # Ollama's own servers charge for the models that it tags so.
            self._price = None if self._id.endswith("cloud") else Price(input=0, output=0)
            self._seller = None

    @property
    def needs_catalogue(self) -> bool:
        """If so, the first `cost` takes half a second. Bedrock's prices depend on the region."""
        return self._seller == "aws" if self._usual else self._seller is not None

    def cost(self, usage: Usage) -> float | None:
        """One request's dollars; None if the price is unknown."""
        if self._price:
            return _cost(self._price, usage)
        listed = next(self._from_catalogue(usage), None) if self.needs_catalogue else None
        if listed is None and self._usual:
            factor = _LONG_PROMPT_FACTOR.get(self._usual, 1) if usage.prompt_tokens > _LONG_PROMPT else 1
            given, made, read = (rate * factor for rate in _LIST[self._usual])
            return _cost(Price(input=given, output=made, cache_read=read), usage)
        return listed

    def _from_catalogue(self, usage: Usage) -> Iterator[float]:
        """Never by the model's name alone, since each host has its own price for the same weights."""
        import genai_prices

        counts = genai_prices.Usage(**usage.model_dump() | {"input_tokens": usage.prompt_tokens})
        if self._url:
            with contextlib.suppress(LookupError):
                yield float(genai_prices.calc_price(counts, self._id, provider_api_url=self._url).total_price)
        with contextlib.suppress(LookupError):
            found = genai_prices.calc_price(counts, self._id, provider_id=self._seller)
            # It would also take "my-local-mistral" for Mistral.
            if found.provider.id == self._seller:
                yield float(found.total_price)


def cost_of(
    model: str, usage: Usage, prices: Mapping[str, Price], providers: Mapping[str, Any] | None = None
) -> float | None:
    return Tariff(model, prices, providers or {}).cost(usage)


def _cost(price: Price, usage: Usage) -> float:
    given, read, written = price.input, price.cache_read, price.cache_write
    tokens = (
        usage.input_tokens * given
        + usage.output_tokens * price.output
        + usage.cache_read_tokens * (given if read is None else read)
        + usage.cache_write_tokens * (given * _CACHE_WRITE_FACTOR if written is None else written)
    )
    return tokens / 1e6 + usage.web_searches * _SEARCH
