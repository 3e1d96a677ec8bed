"""The Action with its real installation, which needs the package registries. `.ci/run` names this file."""

import os
import shlex
import shutil

from tests.action.project import FAULTY, ONE_REVIEWER
from tests.harness import require

# Read before the fixtures clear them. pip and micromamba may need these to reach a registry.
MACHINE = {
    name: value
    for name, value in os.environ.items()
    if name == "HOME" or name.startswith("SSL_CERT_") or name.lower().endswith("_proxy")
}


def test_the_action_installs_flowrun_with_bubblewrap_and_reviews_with_them(runner, flow, monkeypatch):
    require(micromamba := shutil.which("micromamba"), "needs micromamba")
    monkeypatch.delenv("SSL_CERT_DIR")
    image = flow.home / "image"
    programs = {
        "conda": f'exec {shlex.quote(micromamba)} "$@"',
        # The machine that runs the tests is left as it is.
        "sudo": f'echo "$@" >>{shlex.quote(str(image / "as-root"))}',
        "bwrap": "echo 'bwrap: Unknown option --overlay-src' >&2; exit 1",
    }
    (image / "bin").mkdir(parents=True)
    for name, script in programs.items():
        (image / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (image / "bin" / name).chmod(0o755)
    env = {"RUNNER_ENVIRONMENT": "github-hosted", "CONDA": str(image)}
    env |= {"PATH": f"{image / 'bin'}{os.pathsep}{os.environ['PATH']}"}
    runner.installs = True
    runner.push(FAULTY)

    def with_the_machines_settings(step, variables):
        if step.startswith("Install"):
            variables.update(MACHINE)

    ended = runner.job(ONE_REVIEWER, env=env, before=with_the_machines_settings)

    assert ended.code == 5, ended.log
    assert "bubblewrap confined a trial command, and will be used" in ended.log
    assert (image / "as-root").read_text() == "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0\n"
