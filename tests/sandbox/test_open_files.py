"""Locks, readers, watchers and modes, on real files that a command goes on to change."""

import contextlib
import fcntl
import os
import sqlite3
import subprocess

import pytest

from tests.sandbox.probes import PYTHON, bash, execute

pytestmark = pytest.mark.usefixtures("back_end")
on_sandlock = pytest.mark.parametrize("working_back_end", ["sandlock"], indirect=True)


def python(*lines):
    return f"{PYTHON} - <<'EOF'\nimport fcntl, os, sqlite3, subprocess\n" + "\n".join(lines) + "\nEOF"


def until(condition):
    return f"for i in $(seq 400); do {condition} && break; sleep .05; done"


TRY = "flock -n f echo free || echo held"
CASES = {
    "a lock excludes after a write": (f"flock f sh -c 'echo two >> f; {TRY}'; {TRY}", "held free"),
    "a reader's lock excludes a writer": ("exec 8<f; flock 8; exec 9>>f; flock -n 9 || echo held", "held"),
    "a lock lasts as long as its descriptor": (f"exec 8<f; flock 8; {TRY}; exec 8<&-; {TRY}", "held free"),
    "a lock ends with a holder that made no other call": (
        "(flock 8; echo > /dev/fd/1; read -t .5 <> <(:)) 8<f | (read; flock -w 20 f echo free)",
        "free",
    ),
    "a folder's lock excludes": ("flock d sh -c 'touch d/y; flock -n d true || echo held'", "held"),
    "a record lock excludes a writer": (
        python(
            "fcntl.lockf(reader := open('f'), fcntl.LOCK_SH)",
            "if not os.fork():",
            "    try: fcntl.lockf(writer := open('f', 'a'), fcntl.LOCK_EX | fcntl.LOCK_NB)",
            "    except BlockingIOError: print('held')",
            "else: os.wait()",
        ),
        "held",
    ),
    "a reader sees a later write": ("exec 8<f; echo two >> f; cat <&8", "one two"),
    "a reader keeps its place": ("exec 8<f; read -u 8; sh -c 'echo two >> f'; cat <&8; cat <&8", "two"),
    "a moved descriptor still closes on exec": (
        python("d = os.open('f', 0); open('f', 'a').close(); print(os.get_inheritable(d))"),
        "False",
    ),
    "tail follows": (
        f"tail -f f > out 2>&1 & {until('grep -qs ^inotify /proc/$!/fdinfo/*')}; sleep .2; echo two >> f;"
        f"{until('grep -q two out')}; kill $!; cat out",
        "one two",
    ),
    "a read-only connection sees a commit": (
        python(
            "count = lambda one=sqlite3.connect('file:db?mode=ro', uri=True): one.execute('select * from t')",
            "print(len([*count()]))",
            "with sqlite3.connect('db') as writer: writer.execute('insert into t values (1)')",
            "print(len([*count()]))",
        ),
        "0 1",
    ),
    "a removed file can be opened anew": ("exec 8<f; rm f; cat /dev/fd/8", "one"),
    "a replaced file can be opened anew": ("exec 8<f; echo two > g; mv g f; cat /dev/fd/8 f", "one two"),
    "a descriptor follows a rename": (
        python("d = os.open('f', 0); os.rename('f', 'g'); os.fchmod(d, 0o600)") + "\nstat -c %a g",
        "600",
    ),
    "a process moves with its folder": (
        "cd d; mv ../d ../e; cat x; mv ../e ../g; echo y > y; ls; basename $(env pwd -P)",
        "x x y g",
    ),
    "a write leaves the folder's time": ("touch -d 2001-02-03 d; echo >> d/x; date -r d +%Y", "2001"),
    "a listing can be read again from a place": (
        "touch d/y d/z; perl -e 'opendir D, q(d); readdir D; $at = telldir D; @a = readdir D;"
        "seekdir D, $at; @b = readdir D; print qq(@a) eq qq(@b) and print q( ), 0 + @b'",
        "1 4",
    ),
}


@pytest.mark.slow(but=["a lock excludes after a write"])
@on_sandlock
@pytest.mark.parametrize("case", CASES)
def test_as_outside(flow, case):
    flow.repo({"f": "one\n", "d/x": "x\n"})
    with contextlib.closing(sqlite3.connect(flow.workspace / "db")) as database:
        database.execute("create table t (a)")
    command, expected = CASES[case]

    inside = execute(flow, command, "--read-only")
    outside = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)

    assert inside["stdout"].split() == outside.stdout.split() == expected.split(), inside["stderr"]


def test_no_update_under_a_lock_is_lost(flow):
    flow.repo({"n": "0\n"})
    one = "flock n sh -c 'echo >> n; touch /tmp/began; v=$(head -1 n); sleep .3; echo $((v + 1)) > n'"

    execute(flow, f"{one} & {until('test -e /tmp/began')}; {one}; wait", "--allow", "write", grants=["write"])

    assert (flow.workspace / "n").read_text() == "2\n"


@pytest.mark.parametrize("name", ["f", "d"])
def test_a_command_s_lock_is_not_on_the_user_s_file(flow, name):
    flow.repo({"f": "one\n", "d/x": "x\n"})
    mine = os.open(flow.workspace / name, os.O_RDONLY)
    try:
        fcntl.flock(mine, fcntl.LOCK_EX)
        assert execute(flow, f"flock -n 8 8<{name}", "--read-only")["code"] == 0
    finally:
        os.close(mine)


def test_a_changed_file_keeps_its_attributes(flow):
    try:
        os.setxattr(flow.write("f", "one\n"), "user.kind", b"kept")
    except OSError:
        pytest.skip("this disk has no attributes")
    command = "echo two >> f; " + python("print(os.getxattr('f', 'user.kind').decode())")

    assert execute(flow, command, "--read-only")["stdout"] == "kept\n"


@on_sandlock
def test_modes_bind_whom_they_bind_outside(flow):
    flow.repo({"closed/x": "x\n", "closed/y": "y\n"})
    (closed := flow.workspace / "closed").chmod(0o555)
    tries = ["touch closed/new", "rm -f closed/y", "echo > f; chmod 0 f; cat f"]
    commands = [
        *tries,
        "echo >> closed/x && touch closed/other",
        "echo >> closed/x && mv closed moved && chmod u+w moved && touch moved/last",
    ]
    told = bash(flow, [f"({one}) &> /dev/null && echo yes || echo no" for one in commands], "--read-only")
    closed.chmod(0o755)

    assert [one.text.split()[0] for one in told] == ["no" if os.geteuid() else "yes"] * 4 + ["yes"]
