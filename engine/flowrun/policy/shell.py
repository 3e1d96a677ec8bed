"""The one parser of shell text: splits a command into the simple commands that it would run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from flowrun.core.text import shorten, well_formed

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_LENGTH = 100_000
_MAX_DEPTH = 60

# The parser can crash on a character beyond ASCII, and it drops the dash of `python - <<END`.
_MISREAD = re.compile(r"[^\x00-\x7f]|(?<= )-(?= <<)")
_COMMANDS = {"command", "declaration_command", "unset_command", "test_command"}
_OPERATORS = {"&&", "||", "|", "|&", "&"}
_CHAINS = {"program", "list", "pipeline", "redirected_statement", "ERROR"}
_STRUCTURE = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command", "do_group"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "case_statement", "case_item"),
    *("function_definition", "command_substitution", "process_substitution", "variable_assignments"),
    *("command_name", "concatenation", "string", "array", "herestring_redirect", "brace_expression"),
    *("unary_expression", "binary_expression", "parenthesized_expression", "simple_expansion"),
}
_INERT = {
    *("raw_string", "ansi_c_string", "comment", "number", "file_descriptor", "test_operator"),
    *("variable_name", "special_variable_name"),
}
_KEYWORDS = {
    *("!", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if"),
    *("select", "then", "until", "while"),
}
_TEXT = {"word", "string_content", "extglob_pattern", "regex"}
_EXPANSION = r"\$\{(?:#?\w+|[@*#?]|\w+\[[@*\d]\]|\w+(?::?[-+?]|##?|%%?|//?)[\w ./*,:=@+-]*)\}"
_HARMLESS_TARGETS = ("/dev/null", "/dev/stdout", "/dev/stderr")


class Unknowable(Exception):
    """What the command would run cannot be told from its text."""


@dataclass(frozen=True, slots=True)
class Word:
    text: str
    """With quotes removed. If it is not known, only the start that is."""
    source: str
    known: bool
    """False if the shell would expand it."""
    splits: bool = True
    """If it is not known, it may become several words of any text."""

    @classmethod
    def literal(cls, text: str) -> "Word":
        return cls(text, text, known=True)

    def could_be(self, pattern: str) -> bool:
        head = pattern.partition("*")[0]
        return self.splits or head.startswith(self.text) or ("*" in pattern and self.text.startswith(head))

    def with_anchors(self) -> "Word":
        """The shell leaves a $ at the end of a quoted pattern as it is."""
        if not self.known and re.fullmatch(r'"(?:[^"$`\\]|\\[^"$`\\\n]|\$(?=["|)]))*"', self.source):
            return Word(self.source[1:-1], self.source, known=True)
        return self


@dataclass(frozen=True, slots=True)
class Part:
    words: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()
    writes: tuple[str, ...] = ()
    """Files that output is redirected to. Each has a part of its own, with no words."""
    redirections: tuple[str, ...] = ()
    """As written, without spaces."""
    then: str = ";"
    """The operator that follows. A line's end counts as `;`, and so does a here-document's."""
    nested: bool = False
    """Inside something other than a list or a pipeline, such as a loop or a substitution."""
    start: int = 0
    end: int = 0

    @property
    def program(self) -> str:
        return self.words[0].text if self.words and self.words[0].known else ""

    def __str__(self) -> str:
        return shorten(" ".join(word.source for word in (*self.assignments, *self.words)), 120)


@dataclass(frozen=True, slots=True)
class Outline:
    parts: tuple[Part, ...]
    doubt: str
    """Why the shell might read the text otherwise. If there is any, parts may be wrong or missing."""


def split_command(command: str | list[str]) -> list[Part]:
    """Raises Unknowable wherever the parser and the shell might disagree."""
    if not isinstance(command, str):
        return [Part(tuple(map(Word.literal, command)))]
    found = outline(command)
    if found.doubt:
        raise Unknowable(found.doubt)
    return list(found.parts)


def outline(command: str) -> Outline:
    """As much as can be read of any text. It serves guesses; rules need split_command."""
    if len(command) > _MAX_LENGTH:
        return Outline(_outline(command[:1000]).parts, "it is too long")
    return _outline(command)


@lru_cache(maxsize=256)
def _outline(command: str) -> Outline:
    import tree_sitter
    import tree_sitter_bash

    text = well_formed(command)
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    # The letter that stands in is one byte, so a node's offsets count characters of the text.
    root = parser.parse(_MISREAD.sub("Z", text).encode()).root_node
    doubt = _doubt(root, text)
    parts: list[Part] = []
    operators: dict[int, str] = {}
    waiting: list[tuple[Node, int, bool, list[Node]]] = [(root, 0, False, [])]
    while waiting:
        node, depth, nested, redirects = waiting.pop()
        operators |= {a.end_byte: b.type for a, b in pairwise(node.children) if b.type in _OPERATORS}
        if node.type in ("command", "redirected_statement"):
            redirects = [*redirects, *_redirects(node)]
        try:
            if depth > _MAX_DEPTH and node.type != "list":
                raise Unknowable("it is nested too deeply")
            for part in _command(node, redirects, text) if node.type in _COMMANDS else _effects(node, text):
                parts.append(replace(part, then=operators.get(part.end, ";"), nested=nested))
            children = _checked(node, text)
        except Unknowable as error:
            doubt = doubt or str(error)
            children = node.named_children if depth <= _MAX_DEPTH else []
        # A long chain of `&&` is a deep tree, but no deep nesting.
        depth += node.type != "list"
        # The parser hangs the redirections of a chain's last command on the whole chain.
        heir = node.child_by_field_name("body") if node.type == "redirected_statement" else None
        if children and node.type in ("list", "pipeline", "negated_command"):
            heir = children[-1]
        nested = nested or node.type not in _CHAINS
        waiting += [(one, depth, nested, redirects if one == heir else []) for one in reversed(children)]
    return Outline(tuple(parts), doubt)


def _doubt(root: "Node", text: str) -> str:
    if re.search(r"[\x00-\x08\x0b-\x1f]|[^\S \t\n]", text):
        return "it holds a control character or an unusual space"
    if re.search(r"[^ \t]\\\n|^\\\n|\n\\", text):
        return "a backslash joins a line to a word, or starts a line"
    if root.has_error:
        return "it does not parse"
    # The parser skips some text that the shell does not, such as an escaped space between words.
    waiting, at = [root], 0
    while waiting:
        node = waiting.pop()
        if node.children and node.type not in ("heredoc_body", "string"):
            waiting += reversed(node.children)
            continue
        if text[at : node.start_byte].replace("\\\n", "").strip():
            return "it does not parse"
        if node.type == "comment" and text[node.start_byte - 1 : node.start_byte] not in " \t\n;":
            return "it has a # that may not start a comment"
        at = node.end_byte
    return "it does not parse" if text[at:].strip() else ""


def _effects(node: "Node", text: str) -> Iterator[Part]:
    """A part with no words, for a variable that is set or a file that is written."""
    if node.type == "variable_assignment":
        yield Part(assignments=(_word(node, text),))
    elif node.type == "for_statement" and not (name := _source(node.named_children[0], text)).islower():
        yield Part(assignments=(Word("", f"{name}=…", known=False),))
    elif node.type == "file_redirect":
        operator = next((child.type for child in node.children if not child.is_named), "")
        if "\n" in _source(node, text).replace("\\\n", ""):
            raise Unknowable("it does not parse")
        for target in (_word(one, text) for one in node.children_by_field_name("destination")[:1]):
            copies = operator == ">&" and re.fullmatch(r"\d+|-", target.text)
            harmless = operator == ">&-" or (target.known and (copies or target.text in _HARMLESS_TARGETS))
            if ">" in operator and not harmless:
                yield Part(writes=(target.source,))


def _checked(node: "Node", text: str) -> list["Node"]:
    """Checks a node, and gives the children that have yet to be checked."""
    kind = node.type
    if kind in _COMMANDS:
        # Assignments are in the part already; their values may still run something.
        return [
            inner
            for one in node.named_children
            for inner in (one.named_children if one.type == "variable_assignment" else [one])
        ]
    if kind in ("list", "variable_assignment", "for_statement", "redirected_statement", "file_redirect"):
        return node.named_children
    if kind == "heredoc_redirect":
        return _heredoc(node, text)
    source = _source(node, text)
    if kind in ("expansion", "arithmetic_expansion"):
        # A variable's value is evaluated in arithmetic, subscripts and ${x@P}, and that can run commands.
        if not re.fullmatch(rf"{_EXPANSION}|\$\(\([\d\s+*/%()-]*\)\)", source):
            raise Unknowable(f"{shorten(source, 40)} may evaluate text as code")
        return []
    if kind in _TEXT:
        _check_text(source)
    elif kind not in _STRUCTURE and kind not in _INERT:
        raise Unknowable(f"it uses {shorten(source, 40)}")
    elif source.startswith(("((", "$((")) or (
        kind == "command_substitution" and re.match(r"(?s)\$?`.*[\\`].*`", source)
    ):
        raise Unknowable(f"{shorten(source, 40)} may evaluate text as code")
    return node.named_children


def _redirects(node: "Node") -> Iterator["Node"]:
    for child in node.children:
        if child.type.endswith("_redirect"):
            yield from (child, *child.children_by_field_name("redirect"))


def _command(node: "Node", redirects: list["Node"], text: str) -> Iterator[Part]:
    """Gives the part before it raises, since an outline keeps it."""
    assignments: list[Node] = []
    words: list[Node] = []
    for child in node.children:
        if child.type == "variable_assignment" and not words:
            assignments.append(child)
        elif not child.type.endswith("_redirect"):
            words.append(child)
    # The parser takes `push` in `git >/dev/null push` for a part of the redirection.
    arguments = []
    for redirect in redirects:
        closes = any(child.type in (">&-", "<&-") for child in redirect.children)
        arguments += redirect.children_by_field_name("destination")[0 if closes else 1 :]
        arguments += redirect.children_by_field_name("argument")
    words += sorted(arguments, key=lambda one: one.start_byte)
    yield Part(
        words=tuple(_word(one, text) for one in words),
        assignments=tuple(_word(one, text) for one in assignments),
        redirections=tuple("".join(_source(one, text).split()) for one in redirects),
        start=node.start_byte,
        end=max(one.end_byte for one in (node, *redirects)),
    )
    # After `!` or `time` the parser reads a compound command as plain words.
    sources = (_source(word, text) for word in words)
    if next((source for source in sources if source not in ("time", "-p", "--")), None) in _KEYWORDS:
        raise Unknowable("it does not parse")
    for left, right in pairwise([*assignments, *words]):
        gap = text[left.end_byte : right.start_byte]
        if left.end_byte == right.start_byte or "\n" in gap.replace("\\\n", ""):
            raise Unknowable("it does not parse")


def _heredoc(node: "Node", text: str) -> list["Node"]:
    """Checks that the text is only text, and ends where the shell ends it. Gives the nodes around it."""
    start = next((_source(child, text) for child in node.children if child.type == "heredoc_start"), "")
    if not re.fullmatch(r"""(['"]?)\w+\1""", start):
        raise Unknowable("its here-document has an unusual delimiter")
    tabs = "\t" if node.children[0].type == "<<-" else ""
    lines = [line.lstrip(tabs) for line in _source(node, text).split("\n")[1:]]
    if start.strip("'\"") not in lines or lines.index(start.strip("'\"")) != len(lines) - 1:
        raise Unknowable("its here-document does not end plainly")
    if start[0] not in "'\"":
        _check_text(re.sub(_EXPANSION, "", "\n".join(lines)))
    return [child for child in node.named_children if not child.type.startswith("heredoc_")]


def _check_text(text: str) -> None:
    if re.search(r"`|\$[({\[]", re.sub(r"(?s)\\.", "_", text)):
        raise Unknowable("it has a substitution where none can be followed")


def _word(node: "Node", command: str) -> Word:
    """Removes quotes as the shell does, up to the first thing that the shell would expand."""
    source = _source(node, command)
    if source in ("[", "[[", "]", "]]", "{}"):
        return Word.literal(source)
    text, quote, at = "", "", 0
    while at < len(source):
        character = source[at]
        at += 1
        if quote == "'":
            quote, text = ("", text) if character == "'" else (quote, text + character)
        elif character == "\\" and (not quote or source[at : at + 1] in '$`"\\\n'):
            text += source[at : at + 1].strip("\n")
            at += 1
        elif character == '"' or (character == "'" and not quote):
            quote = "" if quote else character
        elif character in "$`" or (
            not quote and (character in "*?[{<>(" or (character == "~" and source.rfind("/") < at == 1))
        ):
            splits = bool(re.search(r"[$`]", source)) and not re.fullmatch(r'[^"$`]*"[^"@]*"[^"$`]*', source)
            return Word(text, source, known=False, splits=splits)
        elif (
            not quote and character in "\n;&|" and node.type not in ("binary_expression", "unary_expression")
        ):
            raise Unknowable("it does not parse")
        else:
            text += character
    return Word(text, source, known=True)


def _source(node: "Node", text: str) -> str:
    return text[node.start_byte : node.end_byte]
