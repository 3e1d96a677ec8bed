"""A summary's Markdown, cut down to what cannot act: no HTML, link or image survives as one."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token


@dataclass
class Node:
    tag: str
    """As in HTML, with `text` for text and `h` for any heading."""
    text: str = ""
    children: list["Node"] = field(default_factory=list)


def parse(markdown: str, *, after: str = "") -> list[Node]:
    """Leaves out a first paragraph that only repeats `after`."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False, "maxNesting": 40}).enable("table")
    root = Node("")
    _build(parser.disable(["link", "image", "autolink", "reference"]).parse(markdown), [root])
    repeats = after and ProseWriter().write(root.children[:1]) == after
    return root.children[1:] if repeats else root.children


def _build(tokens: list["Token"], open_nodes: list[Node]) -> None:
    for token in tokens:
        siblings = open_nodes[-1].children
        if token.nesting == 1:
            siblings.append(Node("h" if token.type == "heading_open" else token.tag))
            open_nodes.append(siblings[-1])
        elif token.nesting == -1:
            open_nodes.pop()
        elif token.type == "inline":
            _build(token.children or [], open_nodes)
        elif token.type in ("fence", "code_block"):
            siblings.append(Node("pre", token.content.rstrip("\n")))
        elif token.type in ("softbreak", "hardbreak"):
            siblings.append(Node("br"))
        elif token.type != "hr":
            siblings.append(Node("code" if token.type == "code_inline" else "text", token.content))


@dataclass(kw_only=True)
class ProseWriter:
    """Writes nodes out again, as Markdown or as plain text, by how it spells each kind of text."""

    text: Callable[[str], str] = str
    code: Callable[[str], str] = str
    block: Callable[[str], str] = str
    emphasis: str = ""

    def write(self, nodes: list[Node], gap: str = "\n\n") -> str:
        return gap.join(map(self._block, nodes))

    def _block(self, node: Node) -> str:
        match node.tag:
            case "pre":
                return self.block(node.text)
            case "h":
                return self._inline(Node("strong", children=node.children))
            case "ul" | "ol":
                return "\n".join(self._items(node))
            case "blockquote":
                return "> " + self.write(node.children).replace("\n", "\n> ")
            case "table":
                rows = [
                    [self._inline(cell) for cell in row.children]
                    for part in node.children
                    for row in part.children
                ]
                return table(rows[0], rows[1:])
        return self._inline(node)

    def _items(self, node: Node) -> Iterator[str]:
        for number, item in enumerate(node.children, 1):
            bullet = "- " if node.tag == "ul" else f"{number}. "
            yield bullet + self.write(item.children, "\n").replace("\n", "\n" + " " * len(bullet))

    def _inline(self, node: Node) -> str:
        match node.tag:
            case "text":
                return self.text(node.text)
            case "code":
                return self.code(node.text)
            case "br":
                return "\n"
        marks = self.emphasis * {"em": 1, "strong": 2}.get(node.tag, 0)
        return marks + "".join(map(self._inline, node.children)) + marks


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *rows))


def plain(markdown: str) -> str:
    return ProseWriter().write(parse(markdown))
