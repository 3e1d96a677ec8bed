"""The phases that a workflow is known to have before it runs."""

from contextlib import suppress

from flowrun.definitions.workflows.literals import NotLiteral, literal
from flowrun.definitions.workflows.syntax import parts_of, text_of, walk
from flowrun.script.loader import Workflow


def phases_of(workflow: Workflow) -> list[str]:
    """Those of `meta`, or else the titles that its calls of phase() spell out."""
    if workflow.meta.phases:
        return workflow.meta.phases
    titles = []
    for node in walk(workflow.main.root):
        if node.type == "call_expression" and text_of(node.child_by_field_name("function")) == "phase":
            with suppress(NotLiteral):
                titles += [str(literal(one)) for one in parts_of(node.child_by_field_name("arguments"))[:1]]
    return titles
