"""From the name that a script gives to the id that a provider knows."""

import os
import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from flowrun.core.errors import CallRejected
from flowrun.core.prices import ALIASES, SYNONYMS
from flowrun.core.text import did_you_mean, shorten
from flowrun.definitions.providers import BUILT_IN, Provider
from flowrun.models.bedrock_ids import bedrock_id

PROGRAMS = {"claude-code": "claude", "codex": "codex"}
"""The installed agents that a model's prefix can name, and the command of each."""

# These use Anthropic's own ids, so `vertex/sonnet` has one meaning.
_SAME_IDS = ("anthropic", "vertex", "foundry")
_CLOUDS = ("bedrock", "vertex", "foundry")
_ON = ("1", "true", "yes", "on")
_CLAUDE = re.compile(r"claude-[a-z0-9][a-z0-9.@_-]*")


class Names:
    def __init__(
        self,
        default: str,
        aliases: Mapping[str, str],
        providers: Collection[str],
        own: Collection[str],
        *,
        tables: Mapping[str, Provider] | None = None,
    ) -> None:
        """`own` are the names of the caller's own models. `tables` are the user's, of providers."""
        self._default = default
        self._tables = tables or {}
        base_url = self._tables.get("anthropic", Provider()).base_url
        self._gateway = _is_gateway(base_url or os.environ.get("ANTHROPIC_BASE_URL", "").strip())
        self._built_in = {alias: self._at("anthropic", alias) for alias in ALIASES}
        self._aliases = (
            self._built_in | SYNONYMS | {name.strip().lower(): target for name, target in aliases.items()}
        )
        self._providers = {provider.lower(): provider for provider in (*BUILT_IN, *providers)}
        self._own = {name.lower(): name for name in own}

    def resolve(self, name: str | None) -> str:
        """Raises CallRejected."""
        name = self._follow(self._aliases.get("all") or name)
        if own := self._own.get(name.lower()):
            return own
        if _CLAUDE.fullmatch(name.lower()):
            return name.lower()
        prefix, _, model = name.partition("/")
        if model and (provider := self._providers.get(prefix.lower())):
            return self._at(provider, model)
        if "all" in self._own:
            return name
        if model and prefix.lower() in PROGRAMS:
            return f"{prefix.lower()}/{model}"
        if self._gateway and name:
            return _qualified("anthropic", name)
        raise CallRejected(self._unknown(name))

    def check(self, name: str) -> None:
        """Raises CallRejected where `resolve` does, and for a slip."""
        self.resolve(name)
        if slip := self.slip(name):
            raise CallRejected(slip)

    def slip(self, name: str) -> str | None:
        """What to say of a name that would go to a gateway, if it is a word much like an alias."""
        name = self._follow(self._aliases.get("all") or name)
        hint = name.isalpha() and did_you_mean(name, set(self._known()) - set(SYNONYMS))
        if hint and self.resolve(name) == f"anthropic/{name}":
            return f'unknown model "{name}".{hint} If your gateway has that model, write anthropic/{name}'
        return None

    def program(self, model: str) -> str | None:
        """The key in PROGRAMS that a resolved model names, unless the user has something of that name."""
        prefix, _ = split(model)
        taken = prefix in self._providers or model.lower() in self._own or "all" in self._own
        return prefix if prefix in PROGRAMS and not taken else None

    def _at(self, provider: str, model: str) -> str:
        table, model = self._tables.get(provider, Provider()), _id_at(provider, model)
        if table.type_as(provider) == "bedrock" and (alias := _alias(model)):
            model = bedrock_id(ALIASES[alias], table.region) or model
        return _qualified(provider, model)

    def _follow(self, name: str | None) -> str:
        """Aliases may lead to aliases. A circle, as when two names are swapped, ends before it closes."""
        name, seen = self._plain(name), set()
        while (folded := name.lower()) not in self._own:
            seen.add(folded)
            if folded not in self._aliases or (target := self._plain(self._aliases[folded])).lower() in seen:
                return self._built_in.get(SYNONYMS.get(folded, folded), name)
            name = target
        return name

    def _plain(self, name: str | None) -> str:
        if not name or name.strip().lower() in ("", "inherit"):
            name = "sonnet" if self._default.lower() == "inherit" else self._default
        name = name.strip()
        return name if self.program(name.lower()) else _without_context(name)

    def _known(self) -> list[str]:
        return [alias for alias in (*self._aliases, *self._own.values()) if alias != "all"]

    def _unknown(self, name: str) -> str:
        shown = f'unknown model "{shorten(name, 100)}"'
        prefix, _, model = name.partition("/")
        if model:
            hint = did_you_mean(prefix, [*self._providers.values(), *PROGRAMS])
            return f"{shown}: there is no [providers.{shorten(prefix, 40)}] in your config.toml.{hint}"
        known = self._known()
        return (
            f"{shown}.{did_you_mean(name, known)} Use {', '.join(known)}, a Claude id or PROVIDER/MODEL, "
            f"or remap it with --model {shorten(name, 100)}=NAME"
        )


def _is_gateway(url: str) -> bool:
    try:
        return bool(url) and urlsplit(url).hostname != "api.anthropic.com"
    except ValueError:
        return False


def _alias(model: str) -> str | None:
    alias = SYNONYMS.get(model.lower(), model.lower())
    return alias if alias in ALIASES else None


def _id_at(provider: str, model: str) -> str:
    """What an alias stands for at a provider. Any other model stays itself."""
    if not (alias := _alias(model)):
        return model
    # Claude Code's variables hold the ids of whichever provider it is set to use.
    switched = (one for one in _CLOUDS if os.environ.get(f"CLAUDE_CODE_USE_{one.upper()}", "").lower() in _ON)
    chosen = os.environ.get(f"ANTHROPIC_DEFAULT_{alias.upper()}_MODEL", "").strip()
    if chosen and provider == next(switched, "anthropic"):
        return _without_context(chosen)
    return ALIASES[alias] if provider in _SAME_IDS else model


def _qualified(provider: str, model: str) -> str:
    return model if provider == "anthropic" and _CLAUDE.fullmatch(model) else f"{provider}/{model}"


def _without_context(name: str) -> str:
    """The models that have a context of a million tokens have it without being asked."""
    return name[:-4] if name.lower().endswith("[1m]") else name


def split(model: str) -> tuple[str, str]:
    """A resolved model's provider, and its id there, which may hold slashes and colons."""
    provider, slash, rest = model.partition("/")
    return (provider, rest) if slash else ("anthropic", model)
