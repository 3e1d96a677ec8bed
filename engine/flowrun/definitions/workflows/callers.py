"""The command or skill that calls a workflow, and the arguments that it passes.

Such a file is prose for a model, so this is a guess. It only ever adds a hint.
"""

import re
import shlex
from pathlib import Path

from flowrun.core.text import shorten
from flowrun.definitions.plugins import Plugin, plugin_of
from flowrun.definitions.skills import Skill, plugin_skills

_ARGS = re.compile(r"\bargs\b[^{}]{0,200}(\{(?:[^{}]|\{[^{}]*\}){1,2000}\})")
_MEMBER = re.compile(r"""(?:"[^"]*"|'[^']*'|<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|[^,])+""")
_PAIR = re.compile(r"""\s*["']?([\w-]+)["']?\s*(?::\s*(.*?))?\s*""", re.DOTALL)
_PLAIN = re.compile(r"""["']([^"'$<|…]+)["']|(true|false|[\d.]+)""")
_ROOT = re.compile(r"\$CLAUDE_PLUGIN_ROOT|<[^<>]*plugin[ _-]?root[^<>]*>", re.IGNORECASE)
_NEAR, _REACH = 200, 2500
"""How far after a workflow's name its `args` may begin, and end."""


class Callers:
    def __init__(self) -> None:
        self._skills: dict[Plugin, list[Skill]] = {}

    def hint(self, path: Path, name: str | None, *, run_as: str) -> list[str]:
        """Lines that say who calls the workflow, if anything does. `name` is the one in its meta."""
        plugin = plugin_of(path)
        if plugin is None or plugin.name == "flowrun":
            return []
        if plugin not in self._skills:
            self._skills[plugin] = list(plugin_skills(plugin))
        named = rf"""(?:\w:|\bname["']?\s*[:=]\s*["'`]){re.escape(name or path.stem)}(?![\w-])"""
        mention = re.compile(rf"{named}|/{re.escape(path.name)}\b")
        calls = [
            (skill, found.end()) for skill in self._skills[plugin] for found in mention.finditer(skill.body)
        ]
        for skill, end in calls:
            if (args := _ARGS.search(skill.body, end, end + _REACH)) and args.start() < end + _NEAR:
                passes = _ROOT.sub(lambda _: str(plugin.root), args[1])
                if flags := _flags(passes):
                    return [
                        f"called by /{skill.name} with {shorten(passes, 400)}",
                        f"to run it yourself: flowrun run {shlex.quote(run_as)} {flags}",
                    ]
        return [
            f"called by /{skill.name}, which says what to pass: {skill.path}"
            for skill, end in calls
            if re.search(r"\barg(ument)?s?\b", skill.body[end : end + _NEAR])
        ][:1]


def _flags(passes: str) -> str:
    """A value that the caller works out becomes a word in capitals."""
    flags = []
    for member in _MEMBER.findall(passes[1:-1]):
        if pair := _PAIR.fullmatch(member):
            plain = _PLAIN.fullmatch(pair[2] or "")
            flags += ["-a", f"{pair[1]}={plain[1] or plain[2] if plain else pair[1].upper()}"]
    return shlex.join(flags)
