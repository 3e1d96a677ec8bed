"""Runs JavaScript workflows of AI agents. The names in `__all__` are the whole public API."""

import importlib

from flowrun.core import VERSION

# Spelled out, and the imports lazy, so that the command line and its helper processes start fast.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from flowrun.api import (
        FailedCall,
        Outcome,
        resume_workflow,
        resume_workflow_async,
        run_workflow,
        run_workflow_async,
    )
    from flowrun.core.errors import FlowrunError, Suspend, UsageError
    from flowrun.core.messages import Message, Reply, Request, ToolSpec, Usage
    from flowrun.models.base import Model
    from flowrun.tools.function import tool

__version__ = VERSION
__all__ = [
    "FailedCall",
    "FlowrunError",
    "Message",
    "Model",
    "Outcome",
    "Reply",
    "Request",
    "Suspend",
    "ToolSpec",
    "Usage",
    "UsageError",
    "resume_workflow",
    "resume_workflow_async",
    "run_workflow",
    "run_workflow_async",
    "tool",
]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in __all__:
            for place in ("core.errors", "core.messages", "models.base", "tools.function", "api"):
                if name in vars(module := importlib.import_module(f"flowrun.{place}")):
                    return getattr(module, name)
        raise AttributeError(f"module 'flowrun' has no attribute {name!r}")

    def __dir__():
        return list(__all__)
