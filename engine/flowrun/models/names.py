"""From the name that a script gives to the id that a provider knows."""

import re
from collections.abc import Collection, Mapping

from flowrun.core.errors import CallRejected
from flowrun.core.prices import ALIASES
from flowrun.core.text import did_you_mean, shorten
from flowrun.definitions.providers import BUILT_IN

PROGRAMS = {"claude-code": "claude", "codex": "codex"}
"""The installed agents that a model's prefix can name, and the command of each."""

# These use Anthropic's own ids, so `vertex/sonnet` has one meaning.
_SAME_IDS = ("anthropic", "vertex", "foundry")
_CLAUDE = re.compile(r"claude-[a-z0-9][a-z0-9.@_-]*")


class Names:
    def __init__(
        self, default: str, aliases: Mapping[str, str], providers: Collection[str], own: Collection[str]
    ) -> None:
        """`own` are the names of the caller's own models."""
        self._default = default
        self._aliases = ALIASES | {name.strip().lower(): target for name, target in aliases.items()}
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
            if provider in _SAME_IDS:
                model = ALIASES.get(model.lower(), model)
            return model if provider == "anthropic" and _CLAUDE.fullmatch(model) else f"{provider}/{model}"
        if "all" in self._own:
            return name
        if model and prefix.lower() in PROGRAMS:
            return f"{prefix.lower()}/{model}"
        raise CallRejected(self._unknown(name))

    def program(self, model: str) -> str | None:
        """The key in PROGRAMS that a resolved model names, unless the user has something of that name."""
        prefix, _ = split(model)
        taken = prefix in self._providers or model.lower() in self._own or "all" in self._own
        return prefix if prefix in PROGRAMS and not taken else None

    def _follow(self, name: str | None) -> str:
        """Aliases may lead to aliases. A circle, as when two names are swapped, ends before it closes."""
        name, seen = self._plain(name), set()
        while (folded := name.lower()) not in self._own:
            seen.add(folded)
            if folded not in self._aliases or (target := self._plain(self._aliases[folded])).lower() in seen:
                return ALIASES.get(folded, name)
            name = target
        return name

    def _plain(self, name: str | None) -> str:
        if not name or name.strip().lower() in ("", "inherit"):
            name = "sonnet" if self._default.lower() == "inherit" else self._default
        name = name.strip()
        if self.program(name.lower()):
            return name
        # The models that have a context of a million tokens have it without being asked.
        return name[:-4] if name.lower().endswith("[1m]") else name

    def _unknown(self, name: str) -> str:
        shown = f'unknown model "{shorten(name, 100)}"'
        prefix, _, model = name.partition("/")
        if model:
            hint = did_you_mean(prefix, [*self._providers.values(), *PROGRAMS])
            return f"{shown}: there is no [providers.{shorten(prefix, 40)}] in your config.toml.{hint}"
        known = [alias for alias in (*self._aliases, *self._own.values()) if alias != "all"]
        return (
            f"{shown}.{did_you_mean(name, known)} Use {', '.join(known)}, a Claude id or PROVIDER/MODEL, "
            f"or remap it with --model {shorten(name, 100)}=NAME"
        )


def split(model: str) -> tuple[str, str]:
    """A resolved model's provider, and its id there, which may hold slashes and colons."""
    provider, slash, rest = model.partition("/")
    return (provider, rest) if slash else ("anthropic", model)
