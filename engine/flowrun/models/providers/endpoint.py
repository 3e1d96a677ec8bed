"""Where a provider is and which key it gets, from the user's config and the environment alone."""

import os
from dataclasses import dataclass, field
from typing import Any

from flowrun.core.errors import Suspend
from flowrun.core.text import shorten, well_formed
from flowrun.definitions.providers import USUAL_KEYS, Provider, ProviderType, ollama_url

NO_KEY = "no-key"
"""Given to an SDK for a server that needs no key, so that it does not go looking for another provider's."""

_OTHER_SECRETS = ("ANTHROPIC_AUTH_TOKEN", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    name: str
    type: ProviderType
    config: Provider
    key_variable: str | None
    key: str | None = field(repr=False)

    @classmethod
    def of(cls, name: str, config: Provider) -> "Endpoint":
        """Raises Suspend if the config names too little, or a variable that is not set."""
        kind = config.type_as(name)
        if name == "ollama" and kind == "openai" and not config.base_url:
            config = config.model_copy(update={"base_url": ollama_url()})
        if kind != name and kind not in ("bedrock", "vertex") and not config.base_url:
            raise Suspend(f"[providers.{name}] in your config.toml needs a base_url")
        variable = config.api_key_env or (USUAL_KEYS.get(kind) if kind == name else None)
        key = os.environ.get(variable, "").strip() if variable else ""
        if config.api_key_env and not key:
            # Some keys look like names; those of variables are nearly always in capitals.
            shown = variable if config.api_key_env.isupper() else "the variable that its api_key_env names"
            raise Suspend(f'provider "{name}" has no key. Set {shown}')
        if not (key.isascii() and key.isprintable()):
            raise Suspend(f"{variable} holds characters that no key has. Set it again")
        return cls(name=name, type=kind, config=config, key_variable=variable, key=key or None)

    @property
    def built_in(self) -> bool:
        """Only a built-in provider gets what the SDK's usual variables hold."""
        return self.name == self.type

    @property
    def workspace_setting(self) -> str:
        """Where the user sets the workspace, for a message."""
        if self.built_in and not self.config.workspace_id:
            return "ANTHROPIC_WORKSPACE_ID"
        return f"workspace_id in [providers.{self.name}] of your config.toml"

    def own_headers(self, variable: str, omit: object) -> dict[str, Any]:
        """Undoes the headers that an SDK adds from `variable`: they may hold a built-in provider's key."""
        names = [] if self.built_in else header_names(variable)
        bearer = f"Bearer {self.key or NO_KEY}" if self.type in ("anthropic", "openai") else omit
        return {name: bearer if name.lower() == "authorization" else omit for name in names}

    def redact(self, text: str) -> str:
        """A server's or an SDK's words, fit for a message. Some repeat the key that they refuse."""
        for secret in (self.key, *map(os.environ.get, _OTHER_SECRETS)):
            if secret and len(secret) >= 4:
                text = text.replace(secret, "[key]")
        return well_formed(shorten(text, 500))


def header_names(variable: str) -> list[str]:
    """Of the headers that an SDK adds from `variable`."""
    lines = os.environ.get(variable, "").splitlines()
    return [line.partition(":")[0].strip() for line in lines if ":" in line]
