"""The Environment on this machine."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from flowrun.core.disk import remove_tree
from flowrun.environment.base import Environment, Host
from flowrun.environment.files.editing import Editor
from flowrun.environment.files.real import RealFiles
from flowrun.environment.files.view import FileView
from flowrun.environment.shell.keeper import Machine
from flowrun.environment.shell.shell import Shell
from flowrun.environment.staging import Stager
from flowrun.policy.policy import Policy


class LocalEnvironment:
    """Hands each request to the part that serves it. All of them see one layer."""

    def __init__(self, view: FileView, shell: Shell, editor: Editor) -> None:
        real = RealFiles(view)
        self.look_up, self.glob, self.grep = view.look_up, view.glob, view.grep
        self.read, self.read_text, self.read_bytes = editor.read, view.read_text, view.read_bytes
        self.write, self.edit = editor.write, editor.edit
        self.run, self.tunnel, self.stage = shell.run, shell.tunnel, Stager(view, shell).stage
        self.real_text, self.really_lacks, self.why_not_absent = real.text, real.lacks, real.why_not_absent


@asynccontextmanager
async def open_local(
    machine: Machine, policy: Policy, host: Host, began: float | None = None
) -> AsyncIterator[Environment]:
    """Leaving it ends the call's processes, and discards its layer. A resumed call `began` earlier."""
    shell = Shell(machine, policy, host)
    knowledge, private = shell.layer.knowledge, policy.places.private
    notes = private.parent.with_name("knowledge") / private.name
    if began:
        knowledge.began = int(began * 1e9)
        # After a kill there are none, and the agent has to read again what has changed.
        with suppress(OSError, ValueError):
            knowledge.load(notes)
    try:
        view = FileView(policy, machine.shared, shell.layer)
        yield LocalEnvironment(view, shell, Editor(view, host, machine.writer))
    except BaseException:
        with suppress(OSError):
            knowledge.save(notes)
        raise
    finally:
        try:
            await shell.close()
        finally:
            if private.exists():
                await asyncio.to_thread(remove_tree, private)
