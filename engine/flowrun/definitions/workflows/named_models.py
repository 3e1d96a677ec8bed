"""The models and agent types that a script names, as far as that shows without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tree_sitter import Node

from flowrun.definitions.workflows.literals import key_of
from flowrun.definitions.workflows.scopes import Scopes, arguments_of, field_text, value_of
from flowrun.definitions.workflows.syntax import FUNCTIONS, Place, Source, ancestors, walk

# Whatever lies within these alone is carried out, and nothing catches its failure.
_STRAIGHT = frozenset(
    {
        *("program", "expression_statement", "return_statement", "lexical_declaration"),
        *("variable_declaration", "variable_declarator", "assignment_expression"),
        *("await_expression", "parenthesized_expression", "array", "object", "pair"),
    }
)


@dataclass(frozen=True, kw_only=True)
class Mention:
    place: Place
    model: str | None
    agent_type: str | None
    of_agent: bool
    """Whether it is in the options of agent(). Elsewhere, a `model` may be a car's."""
    certain: bool
    """Whether the script cannot come to its end without this call."""


def mentions(source: Source, args: Any) -> Iterator[Mention]:
    scopes = Scopes(source)
    ways_out = (node for node in walk(source.root, skip=FUNCTIONS) if node.type == "return_statement")
    first_way_out = min((node.end_byte for node in ways_out), default=len(source.data))
    for call in scopes.calls("agent"):
        arguments = arguments_of(call)
        members, complete = scopes.members(arguments[1]) if arguments[1:] else ({}, True)
        complete &= all(argument.type != "spread_element" for argument in arguments)
        above = [node.type for node in ancestors(call.parent)]
        sure = complete and call.start_byte < first_way_out and _STRAIGHT.issuperset(above)
        sure &= above[0] in ("await_expression", "return_statement")
        models, types = (_texts(members.get(key), scopes, args) for key in ("model", "agentType"))
        if complete or "model" in members:
            yield from _each(source.place(call), models, types, of_agent=True, certain=sure)
    # Options often reach agent() through a helper or a table.
    for node in walk(source.root):
        if node.type == "object":
            members = {key_of(member) or "": member for member in node.named_children}
            if named := members.get("model") or members.get("models") or members.get("agentType"):
                models = _texts(members.get("model") or members.get("models"), scopes, args)
                types = _texts(members.get("agentType"), scopes, args)
                yield from _each(source.place(named), models, types, of_agent=False, certain=False)


_Texts = tuple[list[str | None], bool]
"""The strings that an option may be, with None for its absence, and whether it has one known value."""


def _each(place: Place, models: _Texts, types: _Texts, *, of_agent: bool, certain: bool) -> Iterator[Mention]:
    certain &= models[1] and types[1]
    for model in models[0]:
        for agent_type in [None] if model else types[0]:
            yield Mention(place=place, model=model, agent_type=agent_type, of_agent=of_agent, certain=certain)


def _texts(member: Node | None, scopes: Scopes, args: Any) -> _Texts:
    if member is None:
        return [None], True
    values = []
    for choice in scopes.choices(value_of(member)):
        behind = scopes.follow(choice)
        of_args = field_text(behind, "object") == "args" and isinstance(args, dict)
        if of_args and (given := args.get(field_text(behind, "property"))):
            # It beats the default in `args.model ?? 'opus'`. A script can change its args.
            return _strings([given]), False
        values.append(scopes.value(choice))
    return _strings(values), len(values) == 1 and isinstance(values[0], str)


def _strings(values: list[Any]) -> list[str | None]:
    flat = [one for value in values for one in (value if isinstance(value, list) else [value])]
    return [one for one in flat if one and isinstance(one, str)]
