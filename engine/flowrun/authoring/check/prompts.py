"""What the words of a prompt suggest. These are guesses, so they never make an error."""

import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from flowrun.definitions.workflows.scopes import Scopes
from flowrun.definitions.workflows.syntax import text_of, walk

_OF_THE_AGENT = re.compile(
    r"(?:^|(?<=[.:!] )|(?<=^[-*] )|(?<=\*\*))(?-i:Read|READ)-only\b(?=[.:;,!*]| (?:throughout|[-—(]))"
    r"|(?:(?<=you are )|(?<=you are a )|(?<=\bstay )|(?<=\bremain )|(?<=strictly ))read[- ]?only\b"
    r"|\bread-only(?= (?:task|review|audit|investigation|analysis|agent)\b)"
    r"|\b(?:do not|don't|never|must not) (?:modify|edit|change|write)(?:(?:,|,? or|,? and) \w+)* "
    r"(?:any (?:files?|code)|anything|files)(?=[.;,!)]|$)",
    re.IGNORECASE | re.MULTILINE,
)
_OF_SOMETHING = re.compile(
    r"\bread-only\b(?! (?:git|field|propert|attribute|column|view|file ?system|mount|flag|variable|input))"
    r"|\bread ?only(?=[.:;,!]|$)",
    re.IGNORECASE | re.MULTILINE,
)
# These words before it make something other than the agent read-only.
_OTHER_SENSE = re.compile(
    r"(?:\b(?:make|mark|made|marked|not)\b(?: \w+){0,3} |\bthe |--\w+ |[/=]"
    r"|\b(?!(?:you|this|task|job|review|audit|role|access) )\w+ (?:is|are|stays) )$",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|never|no|don't|without)\b[^.;\n]*$", re.IGNORECASE)
_NEEDS = {
    "write": r"(?:^|[.:!] |[-*] |\b(?:then|and) )(?i:fix|implement|refactor|edit|rewrite|apply the)(?= |$)"
    r"|\b(?i:write|save|create|update)\b[^.\n]{0,60}(?:\bfiles?\b|\w\.(?:md|json|txt|html|py|js|ts)\b)"
    r"|\b(?:Write|Edit) tool\b",
    "commit": r"\bgit (?:commit|add|merge|rebase|cherry-pick)(?![-\w])|\b[Cc]ommit (?:the|your|it|them)\b",
    "network": r"\bgit (?:push|pull|fetch|clone)\b|\bgh (?:pr|issue|api|run|repo|release)\b|\bcurl +[-\"'h$]"
    r"|\b(?:npm|pnpm|pip|cargo) install\b",
    "web": r"\bWeb(?:Search|Fetch)\b|(?i:\bsearch (?:the web|online)\b|\bweb search)",
}
_ASKS = re.compile(r"\bawait [\w.]+\(|\bagent\(")
_MCP_TOOL = re.compile(r"\bmcp__([A-Za-z0-9-]+(?:_[A-Za-z0-9-]+)*)")


def wording(prompt: Node, scopes: Scopes) -> str:
    """The text that a script spells out for a prompt, through its constants and helper functions."""
    pieces: list[str] = []
    seen, pending = {prompt}, [prompt]
    while pending:
        text, behind = _parts(pending.pop(), scopes)
        # A lone word that a constant holds is a value, such as a mode, and no sentence.
        pieces.append(text if " " in text or not pieces else "")
        pending += [node for node in behind if node not in seen]
        seen.update(behind)
    return "\n".join(pieces)


@cache
def _parts(expression: Node, scopes: Scopes) -> tuple[str, list[Node]]:
    """Its own text, and the expressions behind the names in it. Many prompts share these."""
    pieces = []
    behind: dict[Node, None] = {}
    for node in walk(expression):
        if node.type == "string_fragment":
            pieces.append(text_of(node))
        elif node.type == "escape_sequence":
            pieces.append("\n" if text_of(node) == r"\n" else text_of(node)[1:])
        elif node.type in ("'", '"', "`"):
            pieces.append("\n")
        elif binding := scopes.bindings.get(node):
            behind[binding.name] = None
    return "".join(pieces), [*filter(None, map(_text_behind, behind))]


def _text_behind(name: Node) -> Node | None:
    """What another agent answered is no part of the wording, and neither is the prompt that it got."""
    declaration = name.parent
    if declaration is None or declaration.child_by_field_name("name") != name:
        return None
    value = declaration.child_by_field_name("value") or declaration.child_by_field_name("body")
    if value is None or value.type in ("string", "template_string"):
        return value
    return None if _ASKS.search(text_of(value)) else value


def says_read_only(text: str) -> str | None:
    """The words that say so."""
    # A piece of text that ends in a space is joined to the next.
    text = re.sub(r" \n+", " ", text)
    mentions = [*_OF_THE_AGENT.finditer(text)]
    # In a prompt that asks for changes, a passing mention is about something else.
    if "write" not in grants_suggested(text):
        mentions += _OF_SOMETHING.finditer(text)
    for found in mentions:
        if not _OTHER_SENSE.search(text[max(0, found.start() - 60) : found.start()]):
            return found[0]
    return None


def grants_suggested(text: str) -> Iterator[str]:
    for grant, pattern in _NEEDS.items():
        mentions = re.finditer(pattern, text, re.MULTILINE)
        if any(
            not _NEGATION.search(text[max(0, found.start() - 80) : found.start() + 1]) for found in mentions
        ):
            yield grant
    yield from (f"mcp={server}" for server in _MCP_TOOL.findall(text))
