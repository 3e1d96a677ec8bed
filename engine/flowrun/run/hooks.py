"""What the program around a run lends it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from flowrun.core.folders import state_home
from flowrun.definitions.workflows.catalog import Catalog
from flowrun.executors.base import Executor, Turn
from flowrun.executors.native.loop import NativeExecutor
from flowrun.models.base import Model
from flowrun.record.recorder import Listener
from flowrun.run.schedule.limits import SharedCaps
from flowrun.run.schedule.questions import Person
from flowrun.tools.base import Tool


@dataclass
class Hooks:
    listener: Listener | None = None
    person: Person | None = None
    waits: bool = False
    """With no `person`, a question waits for a client of the run's control, and does not suspend the run."""
    models: Mapping[str, Model] = field(default_factory=dict)
    tools: Sequence[Tool] = ()
    executor: Callable[[Turn], Executor] = NativeExecutor
    catalog: Callable[..., Catalog] = Catalog
    """Finds child workflows. It is called as Catalog is."""
    home: Path = field(default_factory=state_home)
    skip_waits: bool = False
    """A timer fires as soon as nothing else is pending, as in a dry run."""
    seed: int | None = None
    """Of the script's Math.random."""
    asks_grants: bool = True
    """Whether `person` may give grants, and not only answer flow.ask."""
    pages: Mapping[str, str] | None = None
    """If set, the whole web as far as the tools can tell, by URL."""
    caps: SharedCaps | None = None
    """Other runs whose cost and agents count towards this one's caps."""
