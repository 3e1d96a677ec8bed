"""Tool lists: names such as `Read`, and rules such as `Bash(git diff:*)`."""

import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from flowrun.core.errors import CallRejected

READERS = ("Read", "Grep", "Glob")
WRITERS = ("Write", "Edit")
BROWSERS = ("WebFetch", "Screenshot")

_RULE = re.compile(r"([^(),\s]+)\s*(?:\((.*)\))?", re.DOTALL)
# Tools that take no rule would otherwise read one as a licence for everything.
_TAKE_NO_RULE = ("websearch",)


@dataclass(frozen=True, slots=True)
class Rule:
    text: str
    tool: str
    """In lower case."""
    detail: str | None
    """What stands in the parentheses; None if the rule is about the whole tool."""

    @classmethod
    def parse(cls, text: str) -> "Rule":
        text = text.strip()
        found = _RULE.fullmatch(text)
        if not found:
            raise malformed(text, "write a tool's name, or a rule such as Bash(git diff:*) or Read(src/**)")
        tool, detail = found[1].lower(), found[2] and found[2].strip()
        if detail and detail.count("(") != detail.count(")") and re.search(r"\)[,\s]+\w", detail):
            raise malformed(text, "its parentheses do not pair up, so give it as a list entry of its own")
        if detail == "":
            raise malformed(text, f"its parentheses are empty; write {found[1]} for the whole tool")
        if detail in ("*", ":*", "domain:*"):
            detail = None
        if detail and (tool in _TAKE_NO_RULE or tool.startswith("mcp__")):
            raise malformed(text, f"{found[1]} takes no rule in parentheses")
        return cls(text, mcp_name(tool) if tool.startswith("mcp__") and "*" not in tool else tool, detail)

    def names(self, tool: str) -> bool:
        tool = tool.lower()
        if "*" in self.tool:
            return fnmatchcase(tool, self.tool)
        whole_server = self.tool.startswith("mcp__") and self.tool.count("__") == 1
        return tool == self.tool or (whole_server and tool.startswith(f"{self.tool}__"))

    def reaches(self, prefix: str) -> bool:
        """Whether it could name a tool whose name starts with `prefix`."""
        prefix, head = prefix.lower(), self.tool.partition("*")[0]
        return self.names(prefix) or head.startswith(prefix) or ("*" in self.tool and prefix.startswith(head))


def mcp_name(name: str) -> str:
    """An MCP tool's name in a form that every provider takes."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if len(name) <= 64 else f"{name[:55]}_{zlib.crc32(name.lower().encode()):08x}"


def host_of(rule: Rule) -> str:
    host = re.sub(r"^domain\s*:", "", (rule.detail or "").lower()).strip()
    if not host or any(character in host for character in "/ ") or host.count(":") == 1:
        raise malformed(rule.text, "name a host, as in WebFetch(domain:example.com)")
    return host


def malformed(rule: str, advice: str) -> CallRejected:
    return CallRejected(f'malformed tool rule "{rule}": {advice}')


def split_rules(text: str) -> list[str]:
    """Splits at commas and spaces, but not at those inside parentheses."""
    rules, current, depth = [], "", 0
    for character in text:
        if depth == 0 and (character == "," or character.isspace()):
            rules.append(current)
            current = ""
            continue
        if character == "(":
            # "Bash (git:*)" is one rule: read as two, the first would allow every command.
            while not current and rules:
                current = rules.pop()
            depth += 1
        elif character == ")" and depth:
            depth -= 1
        current += character
    return [rule for rule in (*rules, current) if rule]


def parse_rules(entries: Iterable[str]) -> list[Rule]:
    """An entry may hold several rules."""
    return [Rule.parse(text) for entry in entries for text in _rules_in(entry)]


def _rules_in(entry: str) -> list[str]:
    # A rule that stands alone may hold a parenthesis with no partner, as Bash(echo ":)") does.
    return [entry] if entry.count("(") == 1 and entry.count(")") != 1 else split_rules(entry)


def limits(rules: list[Rule], *tools: str) -> list[Rule] | None:
    """The rules to which a list confines these tools; None if it lacks them or has one of them whole."""
    own = [rule for rule in rules if any(rule.names(tool) for tool in tools)]
    return own if own and all(rule.detail for rule in own) else None


def listed(rules: Iterable[Rule]) -> str:
    return ", ".join(rule.text for rule in rules)
