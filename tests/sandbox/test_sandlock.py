"""The overlay that sandlock's launcher makes, held against the kernel's own file system."""

import asyncio
import os
import pty
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from flowrun.sandbox.base import Spec
from flowrun.sandbox.output import Capture
from flowrun.sandbox.sandlock.backend import Sandlock
from flowrun.sandbox.session import Command
from flowrun.sandbox.toolchain import find_toolchain
from tests.sandbox import ordinary_work
from tests.sandbox.probes import PYTHON, bash, execute, state_of

pytestmark = [
    pytest.mark.usefixtures("back_end"),
    pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True),
]
ROUNDS = int(os.environ.get("SANDLOCK_ROUNDS", "25"))


def outside(flow, command, under_tmp):
    """What a command prints with no sandbox, and the copy of the workspace that it ran in."""
    copy = shutil.copytree(flow.workspace, flow.workspace.parent / "outside", symlinks=True)
    done = subprocess.run(["bash", "-c", command], cwd=copy, capture_output=True, text=True, check=True)
    shutil.rmtree(under_tmp / "work")
    return done.stdout, copy


def work(flow, part, under_tmp):
    flow.write("work.py", Path(ordinary_work.__file__).read_text())
    return f"{PYTHON} work.py {part} {under_tmp}/work"


@pytest.mark.slow(but=["programs"])
@pytest.mark.parametrize(
    "part",
    [
        "programs",
        "large_folders",
        "background_jobs",
        "out_of_descriptors",
        "terminals",
        "sockets",
        "watching",
    ],
)
def test_ordinary_work_gives_what_it_gives_outside(flow, under_tmp, part):
    flow.repo(ordinary_work.FILES)
    flow.write("kept/script", '#!/bin/sh\necho real "$0" "$@"').chmod(0o755)
    shutil.copy("/bin/echo", flow.workspace / "kept")
    command = work(flow, part, under_tmp)
    expected, _ = outside(flow, command, under_tmp)
    before = state_of(flow.workspace, under_tmp)

    result = execute(flow, command, "--read-only")

    assert (result["stdout"], result["stderr"]) == (expected, "")
    assert part != "programs" or expected.startswith("0 ")
    assert state_of(flow.workspace, under_tmp) == before


@pytest.mark.slow
def test_random_changes_give_and_land_what_they_do_outside(flow, under_tmp, monkeypatch):
    for seed in range(ROUNDS):
        for name, text in ordinary_work.FILES.items():
            flow.write(f"{seed}/{name}", text)
    command = work(flow, "random_changes", under_tmp) + " > said"
    _, copy = outside(flow, command, under_tmp)

    result = execute(flow, command, "--allow", "write", grants=["write"])

    assert (result["code"], result["stderr"]) == (0, "")
    assert (flow.workspace / "said").read_text().splitlines() == (copy / "said").read_text().splitlines()
    landed = [*ordinary_work.tree(".")]
    monkeypatch.chdir(copy)
    assert landed == [*ordinary_work.tree(".")]


@pytest.mark.parametrize("workspace", ["plain", "caf\udce9"])
def test_names_need_not_be_utf_8(flow, monkeypatch, workspace):
    flow.workspace = flow.workspace / workspace
    flow.workspace.mkdir()
    monkeypatch.chdir(flow.workspace)
    flow.repo({".gitignore": ".env\n", "r\udce9al/a\udcff": "real\n"})
    flow.write("r\udce9al/.env", "hush")
    command = r"""cat "$PWD"/r*/a*; for at in . /tmp ~ r*; do
        mkdir $at/$'\xff' && cp /bin/echo $at/$'\xff/\xfe' && (cd $at/$'\xff' && "$PWD"/$'\xfe' ran); done
        cat r*/.env 2> /dev/null; ls -Ab r*"""

    result = execute(flow, command, "--allow", "write", grants=["write"])

    assert result["stdout"].split() == ["real", *["ran"] * 4, r"a\377", r"\377"], result["stderr"]
    assert (flow.workspace / "r\udce9al/\udcff/\udcfe").is_file()


def test_packages_and_builds_are_there_to_change(flow):
    flow.repo({".gitignore": "node_modules/\ntarget/\n"})
    for name in ("node_modules/dep/index.js", "target/CACHEDIR.TAG", "target/built"):
        flow.write(name, "real\n")
    (cached := flow.home / ".cache/uv/wheel").parent.mkdir(parents=True)
    cached.write_text("real\n")
    before = state_of(flow.workspace, flow.home)
    command = "for one in node_modules/dep/* target/built ~/.cache/uv/*; do echo x >> $one; cat $one; done"

    assert execute(flow, command, "--read-only")["stdout"] == "real\nx\n" * 3
    assert state_of(flow.workspace, flow.home) == before


def test_the_layer_may_be_on_another_disk_than_the_workspace(flow, monkeypatch):
    flow.repo({"a/b.txt": "real\n"})
    with tempfile.TemporaryDirectory(dir="/dev/shm") as state:
        monkeypatch.setenv("FLOWRUN_HOME", state)
        result = execute(flow, "mkdir new; mv a new; cd new; git status --short", "--read-only")

    assert (result["stdout"], result["stderr"]) == (" D ../a/b.txt\n?? ./\n", "")


def test_only_what_a_command_changes_is_copied(flow):
    flow.repo({f"{folder}/{name}": "real\n" for folder in "abc" for name in "xyz"})

    said = run_in_sandlock(flow, ["grep -rl real a | wc -l; echo more >> b/y; git status --short"])

    assert said == [("3\n M b/y\n", False)]
    assert [one.name for one in flow.state.glob("private/*/upper/[abc.]*/**/*")] == ["y"]


@pytest.mark.slow
def test_hidden_files_are_not_there_however_many(flow):
    flow.write("keys/open.txt", "open\n")
    for number in range(3500):
        flow.write(f"keys/{number}.key", "hush")
    command = "ls keys; grep -r hus[h] .; test -e keys/7.key || mv keys moved; ls moved"

    (told,) = bash(flow, [command], "--read-only", disallowedTools=["Read(**/*.key)"])

    assert told.text.startswith("open.txt\nopen.txt\n")


def test_hidden_files_stay_so_when_the_whole_machine_may_be_read(flow):
    flow.repo({".gitignore": ".env\n"})
    secrets = [flow.write(".env", "hush"), flow.home / ".ssh/id_ed25519"]
    secrets[1].parent.mkdir()
    secrets[1].write_text("hush")
    (flow.home / "notes").write_text("notes\n")
    spec = {"readable": (Path("/"),), "hidden": (secrets[0], secrets[1].parent)}
    command = f"cat {flow.home}/notes {secrets[0]} {secrets[1]} 2> /dev/null; echo > {flow.home}/notes"

    ((said, _),) = run_in_sandlock(flow, [command], **spec, absent=spec["hidden"])

    assert (
        said.startswith("notes\n") and "hush" not in said and (flow.home / "notes").read_text() == "notes\n"
    )


def test_a_service_s_name_resolves_and_own_servers_stay_in_reach(flow, listen, monkeypatch):
    service, real = listen(), socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: real("127.0.0.1", *rest, **more))
    own = "from socket import *; create_connection((own := create_server(('127.0.0.1', 0))).getsockname())"
    commands = [f"curl -sS db.invalid:{service.port}", f'{PYTHON} -c "{own}"']

    said = run_in_sandlock(flow, commands, services=(("db.invalid", service.port),))

    assert said == [("served", False), ("", False)]


@pytest.mark.slow
def test_a_folder_may_be_1200_deep(flow):
    deep = "d/" * 1200
    subprocess.run(["mkdir", "-p", deep], check=True)
    try:
        flow.write(f"{deep}real", "real\n")
        command = f"echo more >> {deep}real; mv d e; cd e/{deep[2:]}; cat real; cd - > /dev/null; rm -r e; ls"
        (said,) = run_in_sandlock(flow, [command])
    finally:
        subprocess.run(["rm", "-r", "d"], check=True)

    assert said == ("real\nmore\n", False)


def test_the_user_s_terminals_and_processes_are_not_there(flow):
    main, other = pty.openpty()
    try:
        command = f"echo typed > {os.ttyname(other)} || ls -d /proc/{os.getpid()} /proc/$$ | wc -l"
        result = execute(flow, command)
    finally:
        os.close(main)
        os.close(other)

    assert result["stdout"] == "1\n" and "Permission denied" in result["stderr"]


def test_only_a_connection_that_the_grant_would_allow_counts_as_kept_offline(flow, listen):
    host, service = listen(), listen()
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams, socket.socket() as down:
        for one in (datagrams, down):
            one.bind(("127.0.0.1", 0))
        tries = {
            "create_connection(('192.0.2.1', 80))": True,
            "gethostbyname('name.invalid')": True,
            f"create_connection(('127.0.0.1', {host.port}))": True,
            f"socket(type=SOCK_DGRAM).sendto(b'x', {datagrams.getsockname()})": True,
            f"socket(type=SOCK_DGRAM).sendmsg([b'x'], [], 0, {datagrams.getsockname()})": True,
            f"create_connection(('localhost', {down.getsockname()[1]}))": False,
            f"create_connection(('localhost', {service.port})).send(b'x')": False,
            "create_connection((own := create_server(('127.0.0.1', 0))).getsockname())": False,
            "gethostbyname(gethostname())": False,
            "exit('Network is unreachable')": False,
        }
        commands = [
            f"{PYTHON} -c {shlex.quote(f'from sys import *; from socket import *; {one}')}" for one in tries
        ]

        said = run_in_sandlock(flow, commands, services=(("localhost", service.port),))

        assert dict(zip(tries, (offline for _, offline in said), strict=True)) == tries
        assert [text for text, _ in said[6:9]] == [""] * 3 and host.received == []
        with pytest.raises(BlockingIOError):
            datagrams.recv(1, socket.MSG_DONTWAIT)


def run_in_sandlock(flow, commands, **more):
    """What each printed, and whether it was kept offline."""
    root, temp = flow.workspace, flow.state / "temp"
    programs = find_toolchain(flow.home, root, {"PATH": os.path.dirname(sys.executable)}).programs
    spec, copies = Spec(root, flow.state / "private", (root, temp), temp, programs=programs, **more), {}
    for folder in (temp, spec.home, spec.output):
        folder.mkdir(parents=True)
    variables = {"PATH": os.defpath, "GIT_OPTIONAL_LOCKS": "0"}

    async def run():
        session, said = await Sandlock().start(spec, copies), []
        try:
            for command in commands:
                output = Capture(1000, spec.output / "said")
                await session.run(Command(["bash", "-c", command], root, variables, b"", 120, output, output))
                said.append((output.text(), await session.was_kept_offline()))
        finally:
            await session.close()
        return said

    return asyncio.run(run())
