"""The `[providers.NAME]` tables of the user's config.toml."""

import os
import re
from typing import Annotated, Any, Literal, get_args
from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator, model_validator

from flowrun.core.data import Data
from flowrun.core.errors import Suspend

ProviderType = Literal["anthropic", "bedrock", "vertex", "foundry", "openai"]
_TYPES: tuple[ProviderType, ...] = get_args(ProviderType)
BUILT_IN = (*_TYPES, "ollama")
USUAL_KEYS = {
    "anthropic": "ANTHROPIC_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
    "foundry": "ANTHROPIC_FOUNDRY_API_KEY",
    "openai": "OPENAI_API_KEY",
}


class Provider(Data):
    # What was typed here by mistake may be a key, so no error repeats it.
    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    type: ProviderType | None = None
    """Default: the provider's name if that is one of these, else "openai"."""
    base_url: str | None = None
    api_key_env: str | None = None
    region: str | None = None
    project: str | None = None
    workspace_id: str | None = None
    max_tokens: Annotated[int, Field(gt=0)] | None = None
    format_first: bool = False
    """An agent with no tools gets its schema as the output format from its first request."""

    def type_as(self, name: str) -> ProviderType:
        return self.type or next((known for known in _TYPES if known == name), "openai")

    @model_validator(mode="before")
    @classmethod
    def _holds_no_key(cls, table: Any) -> Any:
        if isinstance(table, dict) and "api_key" in table:
            raise ValueError("keep the key in an environment variable, and give its name as api_key_env")
        return table

    @field_validator("api_key_env")
    @classmethod
    def _is_a_variable(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError("give the name of an environment variable, not the key itself")
        return name

    @field_validator("base_url")
    @classmethod
    def _is_a_url(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url):
            raise ValueError('give a URL with no password in it, such as "http://localhost:11434/v1"')
        return url


def ollama_url() -> str:
    """From OLLAMA_HOST, read as Ollama reads it. Raises Suspend."""
    given = os.environ.get("OLLAMA_HOST", "").strip().strip("\"' ")
    scheme, _, rest = ("https://ollama.com" if given == "ollama.com" else given).rpartition("://")
    place, _, path = rest.partition("/")
    if place.count(":") > 1 and not place.startswith("["):
        place = f"[{place}]"
    try:
        parts = urlsplit(f"//{place}")
        usual_port = {"": 11434, "http": 80, "https": 443}[scheme.lower()]
        port = parts.port or usual_port
        if parts.username is not None or re.search(r"\s", rest):
            raise ValueError
    except (ValueError, KeyError):
        raise Suspend('OLLAMA_HOST is not an address. Set it to one such as "localhost:11434"') from None
    # The server reads the same variable, and to it these two mean every address.
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(parts.hostname or "0.0.0.0", parts.hostname or "")
    address = f"{scheme.lower() or 'http'}://{f'[{host}]' if ':' in host else host}:{port}/{path}"
    return f"{address.rstrip('/').removesuffix('/v1')}/v1"
