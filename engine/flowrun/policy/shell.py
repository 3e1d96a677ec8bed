"""Splits a shell command into the simple commands that it would run."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from flowrun.core.text import shorten, well_formed

if TYPE_CHECKING:
    from tree_sitter import Node

_MAX_LENGTH = 100_000
_MAX_DEPTH = 60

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


@dataclass(frozen=True, slots=True)
class Part:
    words: tuple[Word, ...] = ()
    assignments: tuple[Word, ...] = ()
    writes: tuple[str, ...] = ()
    """Files that output is redirected to."""

    def __str__(self) -> str:
        return shorten(" ".join(word.source for word in (*self.assignments, *self.words)), 120)


def split_command(command: str | list[str]) -> list[Part]:
    """Raises Unknowable wherever the parser and the shell might disagree."""
    if not isinstance(command, str):
        return [Part(tuple(map(Word.literal, command)))]
    if len(command) > _MAX_LENGTH:
        raise Unknowable("it is too long")
    if re.search(r"[\x00-\x08\x0b-\x1f]|[^\S \t\n]", command):
        raise Unknowable("it holds a control character or an unusual space")
    if re.search(r"[^ \t]\\\n|^\\\n|\n\\", command):
        raise Unknowable("a backslash joins a line to a word, or starts a line")

    import tree_sitter
    import tree_sitter_bash

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    # The parser drops the dash of `python - <<END`. Escaped, it means the same to the shell.
    source = well_formed(command).replace(" - <<", r" \- <<").encode()
    root = parser.parse(source).root_node
    if root.has_error:
        raise Unknowable("it does not parse")
    _check_gaps(root, source)
    return list(_parts(root, 0))


def _check_gaps(root: "Node", source: bytes) -> None:
    """The parser skips some text that the shell does not, such as an escaped space between words."""
    waiting, at = [root], 0
    while waiting:
        node = waiting.pop()
        if node.children and node.type not in ("heredoc_body", "string"):
            waiting += reversed(node.children)
            continue
        if source[at : node.start_byte].replace(b"\\\n", b"").strip():
            raise Unknowable("it does not parse")
        if node.type == "comment" and source[node.start_byte - 1 : node.start_byte] not in b" \t\n;":
            raise Unknowable("it has a # that may not start a comment")
        at = node.end_byte
    if source[at:].strip():
        raise Unknowable("it does not parse")


def _parts(node: "Node", depth: int) -> Iterator[Part]:
    if depth > _MAX_DEPTH and node.type != "list":
        raise Unknowable("it is nested too deeply")
    kind, source, children = node.type, _source(node), node.named_children
    if kind in ("command", "declaration_command", "unset_command", "test_command"):
        yield _command(node)
        # Assignments are in the part already; their values may still run something.
        children = [
            inner
            for one in children
            for inner in (one.named_children if one.type == "variable_assignment" else [one])
        ]
    elif kind == "variable_assignment":
        yield Part(assignments=(_word(node),))
    elif kind == "for_statement":
        if not _source(children[0]).islower():
            yield Part(assignments=(Word("", f"{_source(children[0])}=…", known=False),))
    elif kind == "redirected_statement":
        pass
    elif kind == "file_redirect":
        yield from _redirect(node)
    elif kind == "heredoc_redirect":
        children = _heredoc(node)
    elif kind in ("expansion", "arithmetic_expansion"):
        # A variable's value is evaluated in arithmetic, subscripts and ${x@P}, and that can run commands.
        if not re.fullmatch(rf"{_EXPANSION}|\$\(\([\d\s+*/%()-]*\)\)", source):
            raise Unknowable(f"{shorten(source, 40)} may evaluate text as code")
        children = []
    elif kind in _TEXT:
        _check_text(source)
    elif kind not in _STRUCTURE and kind not in _INERT:
        raise Unknowable(f"it uses {shorten(source, 40)}")
    elif source.startswith(("((", "$((")) or (
        kind == "command_substitution" and re.match(r"(?s)\$?`.*[\\`].*`", source)
    ):
        raise Unknowable(f"{shorten(source, 40)} may evaluate text as code")
    for child in _flattened(children):
        yield from _parts(child, depth + 1)


def _flattened(nodes: list["Node"]) -> Iterator["Node"]:
    """A long chain of `&&` is a deep tree, but no deep nesting."""
    waiting = nodes[::-1]
    while waiting:
        node = waiting.pop()
        if node.type == "list":
            waiting += reversed(node.named_children)
        else:
            yield node


def _command(node: "Node") -> Part:
    assignments: list[Node] = []
    words: list[Node] = []
    for child in node.children:
        if child.type == "variable_assignment" and not words:
            assignments.append(child)
        elif not child.type.endswith("_redirect"):
            words.append(child)
    # After `!` or `time` the parser reads a compound command as plain words.
    if next((word for word in map(_source, words) if word not in ("time", "-p", "--")), None) in _KEYWORDS:
        raise Unknowable("it does not parse")
    words += _arguments_in_redirects(node)
    for left, right in zip([*assignments, *words], [*assignments, *words][1:], strict=False):
        gap = (node.text or b"")[left.end_byte - node.start_byte : right.start_byte - node.start_byte]
        if left.end_byte == right.start_byte or b"\n" in gap.replace(b"\\\n", b""):
            raise Unknowable("it does not parse")
    return Part(tuple(map(_word, words)), tuple(map(_word, assignments)))


def _arguments_in_redirects(command: "Node") -> list["Node"]:
    """The parser takes `push` in `git >/dev/null push` for a part of the redirection."""
    redirects = [child for child in command.children if child.type.endswith("_redirect")]
    node = command
    while (parent := node.parent) and parent.type in (
        "redirected_statement",
        "list",
        "pipeline",
        "negated_command",
    ):
        if parent.type == "redirected_statement":
            redirects += [child for child in parent.children if child.type.endswith("_redirect")]
        elif parent.end_byte != node.end_byte:
            break
        node = parent
    arguments = []
    for redirect in redirects:
        redirects += redirect.children_by_field_name("redirect")
        closes = any(child.type in (">&-", "<&-") for child in redirect.children)
        arguments += redirect.children_by_field_name("destination")[0 if closes else 1 :]
        arguments += redirect.children_by_field_name("argument")
    return sorted(arguments, key=lambda one: one.start_byte)


def _redirect(node: "Node") -> Iterator[Part]:
    operator = next(child.type for child in node.children if not child.is_named)
    if "\n" in _source(node).replace("\\\n", ""):
        raise Unknowable("it does not parse")
    for target in map(_word, node.children_by_field_name("destination")[:1]):
        copies = operator == ">&" and re.fullmatch(r"\d+|-", target.text)
        if (
            ">" in operator
            and operator != ">&-"
            and not (target.known and (copies or target.text in _HARMLESS_TARGETS))
        ):
            yield Part(writes=(target.source,))


def _heredoc(node: "Node") -> list["Node"]:
    """Checks that the text is only text, and ends where the shell ends it. Gives the nodes around it."""
    start = next(_source(child) for child in node.children if child.type == "heredoc_start")
    if not re.fullmatch(r"""(['"]?)\w+\1""", start):
        raise Unknowable("its here-document has an unusual delimiter")
    tabs = "\t" if node.children[0].type == "<<-" else ""
    lines = [line.lstrip(tabs) for line in _source(node).split("\n")[1:]]
    if start.strip("'\"") not in lines or lines.index(start.strip("'\"")) != len(lines) - 1:
        raise Unknowable("its here-document does not end plainly")
    if start[0] not in "'\"":
        _check_text(re.sub(_EXPANSION, "", "\n".join(lines)))
    return [child for child in node.named_children if not child.type.startswith("heredoc_")]


def _check_text(text: str) -> None:
    if re.search(r"`|\$[({\[]", re.sub(r"(?s)\\.", "_", text)):
        raise Unknowable("it has a substitution where none can be followed")


def _word(node: "Node") -> Word:
    """Removes quotes as the shell does, up to the first thing that the shell would expand."""
    source = _source(node)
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


def _source(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
