"""YAML as case files use it: JSON's types only, and no key given twice."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from flowrun.core.errors import UsageError
from flowrun.core.text import plain_data, read_text
from flowrun.definitions.workflows.syntax import shown_path

# YAML 1.1 would turn `no`, `2026-01-01`, `1:30` and `010` into things that their author did not write.
_PLAIN_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9][0-9]*)",
    "float": r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?",
    "merge": r"<<",
}
_TAG = "tag:yaml.org,2002:"
_MAX_VALUES = 1_000_000


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers = {
        None: [(_TAG + name, re.compile(f"(?:{form})$")) for name, form in _PLAIN_SCALARS.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise yaml.MarkedYAMLError(problem="a key must be text", problem_mark=key.start_mark)
            if key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem=f'"{key.value}" is given twice', problem_mark=key.start_mark
                )
            seen.add(key.value)
            if key.tag != _TAG + "merge":
                key.tag = _TAG + "str"
        return node


class _Dumper(yaml.SafeDumper):
    # Text is quoted if either kind of reader would take it for something else.
    yaml_implicit_resolvers = yaml.SafeDumper.yaml_implicit_resolvers | _Loader.yaml_implicit_resolvers

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow)

    def choose_scalar_style(self) -> str:
        if isinstance(self.event, yaml.ScalarEvent):
            # YAML takes these for line breaks unless they are escaped.
            if re.search("[\x85\u2028\u2029]", self.event.value):
                self.event.style = '"'
            elif "\n" in self.event.value:
                self.event.style = "|"
        return super().choose_scalar_style()


class Document:
    """A YAML file's value, and the line that each part of it is on."""

    def __init__(self, path: Path) -> None:
        shown = self._shown = shown_path(path)
        try:
            loader = _Loader(read_text(path))
            self._root = loader.get_single_node()
            _check_size(self._root)
            self.value: Any = plain_data(loader.construct_document(self._root)) if self._root else None
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            place = f"{shown}:{mark.line + 1}:{mark.column + 1}" if mark else shown
            unquoted = re.search("alias|flow|mapping values", f"{error.context} {error.problem}")
            hint = (
                ". Text that starts with * or has one of ,:?[]{} may need to be in quotes" if unquoted else ""
            )
            raise UsageError(f"{place}  not valid YAML: {error.problem}{hint}") from None
        except (yaml.YAMLError, ValueError, RecursionError) as error:
            raise UsageError(f"{shown}  not valid YAML: {error}") from None

    def where(self, path: Iterable[str | int]) -> str:
        """`file:line` of the key or item that `path` leads to, or of the nearest one above it."""
        node, line = self._root, 0
        for part in path:
            if isinstance(node, yaml.MappingNode):
                key, node = next(((k, v) for k, v in reversed(node.value) if k.value == part), (None, None))
                line = key.start_mark.line if key else line
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int):
                node = node.value[part]
                line = node.start_mark.line
        return f"{self._shown}:{line + 1}"


def _check_size(root: yaml.Node | None) -> None:
    """Aliases of aliases let a few lines stand for more than memory holds."""
    waiting, met = [root], 0
    while waiting:
        node, met = waiting.pop(), met + 1
        if met > _MAX_VALUES:
            raise ValueError(f"its aliases expand to more than {_MAX_VALUES:,} values")
        if isinstance(node, yaml.MappingNode):
            waiting += [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            waiting += node.value


def to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
