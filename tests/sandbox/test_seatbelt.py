"""The cloned tree, with a plain copy and a stand-in for sandbox-exec. Seatbelt itself is not run."""

import asyncio
import os
from dataclasses import replace

import pytest

from flowrun.core.errors import SandboxError
from flowrun.environment.changes.landing import by_path as steps_of
from flowrun.environment.changes.landing import land
from flowrun.environment.layer import Layer
from flowrun.policy.places import Places
from flowrun.sandbox.base import Spec
from flowrun.sandbox.output import Capture
from flowrun.sandbox.seatbelt.backend import Seatbelt, profile
from flowrun.sandbox.session import Command
from tests.sandbox.probes import state_of


@pytest.fixture
def spec(tmp_path):
    root, temp = tmp_path / "root", tmp_path / "temp"
    spec = Spec(
        root, tmp_path / "private", (root, temp), temp, hidden=(root / ".env",), absent=(root / ".env",)
    )
    for folder in (root / "gone", temp, spec.home, spec.output):
        folder.mkdir(parents=True)
    for name in ("a.txt", "same.txt", "gone/b.txt", ".env"):
        (root / name).write_text("real\n")
    return spec


def layer_for(spec):
    root, temp = spec.layered
    return Layer(Places(root, root, root, root, root, temp, root, spec.private), lambda: spec.layered)


def test_commands_change_a_clone_whose_differences_can_be_read_and_landed(spec, tmp_path):
    stand_in = tmp_path / "sandbox-exec"
    stand_in.write_text('#!/bin/sh\nshift 2; exec "$@"')
    stand_in.chmod(0o755)
    root, layer, said = spec.root, layer_for(spec), Capture(1000, tmp_path / "said")
    script = f"cd {root} && pwd && ls -A && echo new > a.txt && rm -r gone && touch same.txt && pwd > made"
    before = state_of(root)

    async def run():
        session = await Seatbelt(str(stand_in)).start(spec, layer.copies)
        try:
            environment = {"PATH": os.defpath, **session.variables}
            await session.run(Command(["bash", "-c", script], root, environment, b"", 60, said, said))
        finally:
            await session.close()

    asyncio.run(run())
    changes, _ = layer.scan(0)

    assert said.text().split() == [str(root), "a.txt", "gone", "same.txt"] and state_of(root) == before
    assert set(layer.changes()) == {root / "a.txt", root / "made", root / "gone/b.txt"}
    assert layer.locate(root / "a.txt").read_text() == "new\n" and layer.locate(root / "gone/b.txt") is None

    assert land([step for change in changes for step in steps_of(change)], layer.aliases, {}) == {}
    assert {one.name: one.read_text() for one in root.iterdir()} == {
        "a.txt": "new\n",
        "same.txt": "real\n",
        ".env": "real\n",
        "made": f"{root}\n",
    }


def test_the_profile_denies_by_default_and_shuts_the_host_s_ports(spec):
    clone = spec.private / 'a "clone"'
    rules = profile(replace(spec, services=(("localhost", 5432),)), [clone], {5432, 6379}).splitlines()

    assert "(deny default)" in rules
    assert [rule for rule in rules if rule.startswith("(allow") and "file-write* " in rule] == [
        f'(allow file-read* file-write* (subpath "{spec.private}/a \\"clone\\""))'
    ]
    shown = rules.index(f'(allow file-read* (subpath "{spec.root}"))')
    assert rules.index(f'(deny file-read* file-write* (subpath "{spec.root}/.env"))') > shown
    assert rules[-1] == '(deny network-outbound (remote tcp "localhost:6379"))' and "5432" not in "".join(
        rules
    )


def test_a_service_that_seatbelt_cannot_single_out_is_refused(spec):
    with pytest.raises(SandboxError, match="Forward it to localhost"):
        asyncio.run(Seatbelt().start(replace(spec, services=(("db.invalid", 5432),)), {}))
