"""The cloned tree, with a plain copy and a stand-in for sandbox-exec. Seatbelt itself is not run."""

import asyncio
import re
from dataclasses import replace

import pytest

from flowrun.core.errors import SandboxError
from flowrun.sandbox.base import Spec
from flowrun.sandbox.seatbelt.backend import Seatbelt, profile
from tests.sandbox.probes import bash, execute, state_of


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


@pytest.fixture
def cloned(flow, tmp_path, monkeypatch):
    """Commands run in a clone, and nothing confines them. So there can be no trial."""
    stand_in = tmp_path / "sandbox-exec"
    stand_in.write_text('#!/bin/sh\nshift 2; exec "$@"')
    stand_in.chmod(0o755)

    async def choose(*_):
        return Seatbelt(str(stand_in))

    monkeypatch.setattr("flowrun.environment.shell.keeper.choose", choose)
    flow.repo({".gitignore": ".env\n", **dict.fromkeys(("a.txt", "same.txt", "gone/b.txt"), "real\n")})
    flow.write(".env", "real\n")
    return (
        f"cd {flow.workspace} && pwd && ls && echo new > a.txt && rm -r gone && touch same.txt && pwd > made"
    )


def test_a_read_only_agent_changes_only_its_clone(flow, cloned):
    before = state_of(flow.workspace)

    ran, hidden, read = bash(flow, [cloned, "cat .env", ("Read", {"file_path": "a.txt"})], "--read-only")

    assert ran.text.split()[:4] == [str(flow.workspace), "a.txt", "gone", "same.txt"]
    assert hidden.is_error and "new" in read.text and state_of(flow.workspace) == before


def test_a_clone_s_changes_land_with_the_real_path_in_them(flow, cloned):
    assert execute(flow, cloned, "--allow", "write", grants=["write"])["code"] == 0
    assert {one.name: one.read_text() for one in flow.workspace.glob("[!.]*")} == {
        "a.txt": "new\n",
        "same.txt": "real\n",
        "made": f"{flow.workspace}\n",
    }


def test_xcrun_gets_a_cache_of_the_agent_s_own(flow, cloned):
    assert execute(flow, 'touch "$xcrun_db" && test "$(dirname "$xcrun_db")" = ~')["code"] == 0


def rules_of(text):
    """Each rule as its words, without its brackets. Fails unless they all close."""
    rules, depth = [], 0
    for word in re.findall(r'#?"(?:\\.|[^"\\])*"|;.*|[()]|[^\s()]+', text):
        if word in "()":
            rules += [[]] * (word == "(" and depth == 0)
            depth += 1 if word == "(" else -1
            assert depth >= 0
        elif not word.startswith(";"):
            assert depth > 0, word
            rules[-1].append(word.removeprefix("#").strip('"'))
    assert depth == 0
    return rules


def allowed(spec, operation):
    rules = rules_of(profile(spec, [], set()))
    return {word for rule in rules if rule[0] == "allow" and operation in rule for word in rule}


def test_the_profile_has_what_apple_s_git_and_python3_need(spec):
    assert "com.apple.bsd.dirhelper" in allowed(spec, "mach-lookup")
    assert {"/Library/Preferences", "/Library/Apple"} <= allowed(spec, "file-read*")


@pytest.mark.parametrize("network", [False, True])
def test_the_profile_opens_no_service_that_holds_secrets_or_starts_programs(spec, network):
    services = " ".join(allowed(replace(spec, network=network), "mach-lookup"))

    assert not re.search("SecurityServer|securityd|cfprefs|launchservices|lsd|pasteboard", services)
    assert ("trustd" in services) == network


def test_the_profile_opens_only_terminals_that_were_made_inside(spec):
    rules = [rule for rule in rules_of(profile(spec, [], set())) if any("/dev/ttys" in word for word in rule)]

    assert [(rule[1:3], "com.apple.sandbox.pty" in rule) for rule in rules] == [
        (["file-read*", "file-write*"], True),
        (["file-ioctl", "regex"], False),
    ]


def test_the_profile_denies_by_default_and_shuts_the_host_s_ports(spec):
    clone = spec.private / 'a "clone"'
    rules = profile(replace(spec, services=(("localhost", 5432),)), [clone], {5432, 6379}).splitlines()

    assert "(deny default)" in rules
    assert [rule for rule in rules if rule.startswith("(allow") and "file-write* (" in rule] == [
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
