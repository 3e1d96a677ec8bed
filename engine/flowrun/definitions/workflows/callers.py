"""The command or skill that calls a workflow, and the arguments that it passes.

Such a file is prose for a model, so this is a guess. It only ever adds a hint.
"""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from flowrun.core.text import shorten
from flowrun.definitions.plugins import plugin_of
from flowrun.definitions.skills import plugin_skills

_ARGS = re.compile(r"\bargs\b[^{}]{0,200}(\{(?:[^{}]|\{[^{}]*\}){1,2000}\})")
_MEMBER = re.compile(r"""(?:"[^"]*"|'[^']*'|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|[^,])+""")
_PAIR = re.compile(r"""\s*["']?([\w-]+)["']?\s*(?::\s*(.*?))?\s*""", re.DOTALL)
_PLAIN = re.compile(r"""["']([^"'$<|…]+)["']|(true|false|[\d.]+)""")
_ROOT = re.compile(r"\$CLAUDE_PLUGIN_ROOT|<[^<>]*plugin[ _-]?root[^<>]*>", re.IGNORECASE)
_REACH = 2500


@dataclass(frozen=True)
class Caller:
    name: str
    path: Path
    passes: str
    """As the file writes it."""
    flags: str
    """The same for a command line. A value that the caller works out is a word in capitals."""

    def hint(self, workflow: str) -> list[str]:
        return [
            f"called by /{self.name} with {self.passes}",
            f"to run it yourself: flowrun run {shlex.quote(workflow)} {self.flags}",
        ]


def caller_of(path: Path, name: str | None) -> Caller | None:
    """`name` is the one in the workflow's meta."""
    plugin = plugin_of(path)
    if plugin is None or plugin.name == "flowrun":
        return None
    named = rf"""(?:\w:|\bname["']?\s*[:=]\s*["'`]){re.escape(name or path.stem)}(?![\w-])"""
    mention = re.compile(rf"{named}|/{re.escape(path.name)}\b")
    for skill in plugin_skills(plugin):
        for found in mention.finditer(skill.body):
            if args := _ARGS.search(skill.body, found.end(), found.end() + _REACH):
                passes = _ROOT.sub(lambda _: str(plugin.root), args[1])
                if args.start() - found.end() < 200 and (flags := _flags(passes)):
                    return Caller(skill.name, skill.path, shorten(passes, 400), flags)
    return None


def _flags(passes: str) -> str:
    flags = []
    for member in _MEMBER.findall(passes[1:-1]):
        if pair := _PAIR.fullmatch(member):
            plain = _PLAIN.fullmatch(pair[2] or "")
            flags += ["-a", f"{pair[1]}={plain[1] or plain[2] if plain else pair[1].upper()}"]
    return shlex.join(flags)
