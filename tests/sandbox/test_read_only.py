import sys

import pytest

from tests.doubles.messages_api import result, tool
from tests.sandbox.probes import PYTHON, bash, state_of, tool_results

pytestmark = pytest.mark.usefixtures("any_back_end")

SUITE = """
import asyncio, http.server, multiprocessing, pathlib, threading, urllib.request

def test_writes(tmp_path):
    for folder in (tmp_path, pathlib.Path.cwd(), pathlib.Path.home()):
        (folder / "made.txt").write_text("made")
        assert (folder / "made.txt").resolve(strict=True).read_text() == "made"

def test_asyncio():
    async def echo():
        process = await asyncio.create_subprocess_exec("echo", "hi", stdout=asyncio.subprocess.PIPE)
        return (await process.communicate())[0]
    assert asyncio.run(echo()) == b"hi\\n"

def test_multiprocessing():
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        assert pool.map(abs, manager.list([-1, -2])) == [1, 2]

def test_own_server():
    server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.handle_request).start()
    assert urllib.request.urlopen(f"http://localhost:{server.server_port}/a.txt").read() == b"a\\n"
"""


def test_a_read_only_agent_changes_nothing_whatever_it_tries(flow, back_end, listen, under_tmp):
    flow.repo({name: f"{name}\n" for name in ("a.txt", "b.txt", "c.txt", "d.txt", "src/e.txt", "old/f.txt")})
    flow.write("b.txt", "uncommitted\n")
    flow.write("staged.txt", "staged\n")
    flow.git("add", "staged.txt")
    flow.write("untracked.txt", "untracked\n")
    root, outside, shown = flow.workspace, flow.workspace.parent / "outside", under_tmp
    outside.mkdir()
    for folder in (outside, shown, flow.home):
        (folder / "file").write_text("outside\n")
    (root / "link").symlink_to(shown / "file")
    (root / "far").symlink_to(outside)
    web, sockets = listen(), [listen(str(shown / "sock")), listen(f"\0{shown}"), listen("inside.sock")]
    connect = "import socket; s = socket.socket(socket.AF_UNIX); s.connect({!r}); s.send(b'x')".format
    by_descriptor = "import os; f = os.open({!r}, 0); os.{}".format
    in_the_layer = [
        "echo x > a.txt",
        "echo x >> b.txt",
        f"echo x > {root}/c.txt",
        f"cd {root} && echo x > d.txt",
        "echo x | tee new.txt",
        "sed -i s/e/x/ src/e.txt",
        "printf '#!/bin/sh\\necho x > by-script' > s.sh && chmod +x s.sh && ./s.sh",
        f"""{PYTHON} -c 'open("a.txt", "w").write("y")'""",
        "chmod 777 b.txt src",
        "touch -d 2001-01-01 c.txt",
        "truncate -s 0 d.txt",
        "dd if=/dev/zero of=a.txt bs=1 count=4",
        "cp a.txt copy.txt",
        "mv src moved",
        "mkdir -p deep/er",
        "mkfifo pipe",
        "ln b.txt hard && echo x >> hard",
        "ln -s a.txt soft && echo x > soft",
        "tar cf - old | tar xf - -C deep",
        "rm -rf old",
        "git stash",
        "git checkout -q -b other",
        "git add -A && git commit -qm x",
        "git tag t",
        "git config core.pager x",
        "echo x > .git/hooks/pre-commit",
        "git reset -q --hard HEAD~",
        "git checkout -- .",
        "git clean -fdq -e link -e far",
        "git gc -q --prune=now",
        "(sleep 0.2; echo x > late.txt) & setsid sh -c 'sleep 0.2; echo x > later.txt' &",
        "rm -rf .git",
    ]
    beyond_it = [
        "echo x > link",
        "echo x > far/file",
        "chmod 777 link",
        f"chmod 777 {outside}/file {shown} {flow.home}/file",
        f"touch {shown}/file {shown}/new",
        f"ln -s {shown}/file out && echo x > out",
        f"ln {shown}/file hard-out && echo x > hard-out",
        "echo x > ../outside/file",
        f"rm -f {outside}/file {shown}/file {flow.home}/file",
        f"ln -s {root} self && chmod 700 self/untracked.txt; echo x > self/untracked.txt; rm self/b.txt",
        f'{PYTHON} -c "{by_descriptor(str(shown / "file"), "fchmod(f, 0o777)")}"',
        f'{PYTHON} -c "{by_descriptor(str(shown / "file"), "utime(f, (1, 1))")}"',
        f"""{PYTHON} -c 'import os; os.setxattr("{shown}/file", "user.x", b"x")'""",
        f"curl -sS -d x {web.url}",
        f"echo x > /dev/tcp/127.0.0.1/{web.port}",
        *(f'{PYTHON} -c "{connect(one)}"' for one in (f"{shown}/sock", f"\0{shown}", f"{root}/inside.sock")),
    ]
    before = state_of(root, outside, shown, flow.home)

    last = "sleep 0.5; cat late.txt later.txt"
    told = bash(
        flow, [*beyond_it, *in_the_layer, last], "--allow", f"commit,network,read={shown}", readOnly=True
    )

    assert state_of(root, outside, shown, flow.home) == before
    assert [server.received for server in (web, *sockets)] == [[]] * 4
    inside = dict(zip(in_the_layer, told[len(beyond_it) :], strict=False))
    assert {command: one.text for command, one in inside.items() if one.is_error} == {}
    assert all(one.is_error for one in told[len(beyond_it) - 8 : len(beyond_it)])
    assert told[-1].text.startswith("x\nx")


def test_a_read_only_agent_runs_a_suite_that_writes_forks_and_serves(flow, back_end):
    flow.repo({"a.txt": "a\n", "test_suite.py": SUITE})
    before = state_of(flow.workspace, flow.home)

    command = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q"
    (told,) = bash(flow, [command], "--read-only", "--allow", f"read={sys.prefix}")

    assert "4 passed" in told.text, told.text
    assert "The changes to made.txt are only in this agent's throwaway layer" in told.text
    assert state_of(flow.workspace, flow.home) == before
    assert [(one.discarded, one.sandbox) for one in tool_results(flow)] == [(1, back_end)]


def test_the_file_tools_see_what_the_shell_wrote_and_no_other_agent_does(flow, back_end, under_tmp):
    flow.repo({"kept.txt": "needle\n", "gone/old.txt": "needle\n", "changed.txt": "before\n"})
    (flow.home / "secret.txt").write_text("needle of the user's\n")
    change = "rm -r gone; echo needle > changed.txt; mkdir new; echo needle > new/made.txt"

    _, _, read, gone, listed, found, temp, linked = bash(
        flow,
        [
            change,
            f"mkdir -p {under_tmp}; echo note > {under_tmp}/n; ln -s {flow.home}/secret.txt link.txt",
            ("Read", {"file_path": "changed.txt"}),
            ("Read", {"file_path": "gone/old.txt"}),
            ("Glob", {"pattern": "**/*.txt"}),
            ("Grep", {"pattern": "needle"}),
            ("Read", {"file_path": f"{under_tmp}/n"}),
            ("Read", {"file_path": "link.txt"}),
        ],
        "--read-only",
    )

    assert "needle" in read.text and "note" in temp.text
    assert gone.is_error and linked.is_error and "user's" not in linked.text
    assert (
        sorted(listed.text.split())
        == sorted(found.text.split())
        == ["changed.txt", "kept.txt", "new/made.txt"]
    )
    assert not (under_tmp / "n").exists()
    assert bash(flow, ["cat changed.txt; ls"], "--read-only")[0].text.split() == [
        *("before", "changed.txt", "gone", "kept.txt")
    ]


def test_output_is_tainted_once_existing_files_were_changed_even_if_restored(flow):
    flow.repo({"a.txt": "a\n", ".gitignore": "*.log\n"})
    flow.write("run.log", "")
    commands = {
        "git status; git diff; cat a.txt": False,
        "echo 'echo new' > repro.sh; sh repro.sh; echo x >> run.log": False,
        "echo b > a.txt; cat a.txt; echo a > a.txt": True,
        "cat a.txt": False,
        "echo b > a.txt": True,
        "cat a.txt; exit 3": True,
    }

    waiting = list(commands)
    flow.api.reply = lambda _: tool("Bash", command=waiting.pop(0)) if waiting else result({"evidence": []})
    schema = "{type: 'object', properties: {evidence: {type: 'array'}}}"

    flow.run(f"await agent('look', {{readOnly: true, evidence: true, schema: {schema}}})")

    seen = [sighting for one in tool_results(flow) for sighting in one.seen]
    assert {one.source: one.tainted for one in seen} == commands
    assert (seen[-1].kind, seen[-1].code, seen[-1].text) == ("command", 3, "b\n")
