"""A workflow's `meta`, read without running the script."""

from dataclasses import dataclass, field
from typing import Any

from tree_sitter import Node

from flowrun.definitions.workflows.literals import NotLiteral, literal
from flowrun.definitions.workflows.statements import exported_names
from flowrun.definitions.workflows.syntax import LoadError, Source, parts_of, text_of

_TYPES = (("name", str, "a string"), ("description", str, "a string"), ("phases", list, "an array"))


@dataclass(frozen=True)
class Meta:
    name: str | None = None
    description: str = ""
    when_to_use: str = ""
    phases: list[str] = field(default_factory=list)
    args: dict[str, Any] | None = None


def meta_node(source: Source) -> Node | None:
    """The expression that the file exports as `meta`."""
    return _top_level_values(source).get(exported_names(source).get("meta", ""))


def read_meta(source: Source) -> Meta:
    node = meta_node(source)
    if node is None:
        return Meta()
    constants = _top_level_values(source)
    try:
        values = literal(node, lambda name: constants.get(text_of(name)))
    except NotLiteral as error:
        problem = (
            "meta is read without running the script, so it can hold only literals. Write this value out"
        )
        raise LoadError(source.place(error.node), problem) from None
    if not isinstance(values, dict):
        raise LoadError(source.place(node), "meta must be an object, such as { name, description }")
    for key, kind, wanted in (*_TYPES, ("args", dict, "a JSON Schema")):
        if not isinstance(values.get(key), kind | None):
            raise LoadError(source.place(node), f"meta.{key} must be {wanted}")
    titles = [one.get("title") if isinstance(one, dict) else one for one in values.get("phases") or []]
    return Meta(
        name=values.get("name") or None,
        description=values.get("description") or "",
        when_to_use=str(values.get("whenToUse") or ""),
        phases=[str(title) for title in titles if title is not None],
        args=values.get("args"),
    )


def _top_level_values(source: Source) -> dict[str, Node]:
    values = {}
    for statement in parts_of(source.root):
        for part in parts_of(statement.child_by_field_name("declaration") or statement):
            if part.type == "variable_declarator" and (value := part.child_by_field_name("value")):
                values[text_of(part.child_by_field_name("name"))] = value
    return values
