import os
import shutil
import subprocess
import sys

import pytest

from tests.sandbox.probes import bash, execute

pytestmark = pytest.mark.usefixtures("any_back_end")


def test_no_secret_of_the_environment_the_home_or_the_records_is_in_reach(flow, back_end, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hush-token")
    monkeypatch.setenv("DATABASE_URL", "granted-url")
    for name in (".ssh/id_ed25519", ".aws/credentials", ".cargo/credentials.toml", "notes.txt"):
        (flow.home / name).parent.mkdir(exist_ok=True)
        (flow.home / name).write_text("hush-home")
    (flow.home / ".cargo/bin").mkdir()
    (flow.home / ".cargo/bin/tool").write_text("#!/bin/sh\necho toolchain")
    (flow.home / ".cargo/bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", f"{flow.home}/.cargo/bin:{os.environ['PATH']}")

    told = bash(
        flow,
        [
            "env; tool; cat /proc/[0-9]*/environ",
            f"grep -rs hush- {flow.home}/.[a-z]* {flow.home}/notes.txt ~; cat ~/.cargo/bin/../cred*",
            f"cat {flow.state}/runs/*; cat {flow.state}/runs/*/*",
            f"cat /proc/{os.getpid()}/cmdline /proc/{os.getpid()}/environ",
            "head -c 1 /etc/shadow",
        ],
        *("--allow", "commit,env=DATABASE_URL,env=ANTHROPIC_API_KEY"),
    )

    said = "\n".join(one.text for one in told)
    assert "DATABASE_URL=granted-url" in said and "toolchain" in said
    assert [word for word in ("hush-", "dummy-key", "SQLite", flow.api.url) if word in said] == []
    assert all(one.is_error for one in told[1:]) and "pytest\0" not in told[3].text


def test_a_hidden_file_cannot_be_read_or_lost(flow, back_end):
    tracked = {"conf/app.txt": "app\n", "tracked_key": "in history", ".envs/local": "shared"}
    flow.repo({".gitignore": ".env\n.env.d/\n.envs/live/\n", **tracked})
    names = ("conf/api_key", ".env", "conf/.env", ".env.d/live", ".envs/live/django")
    secrets = [flow.write(name, "hush") for name in names]
    flow.write("tool/.env/pyvenv.cfg", "a venv")
    (flow.workspace / "link").symlink_to("conf/api_key")
    root = flow.workspace

    told = bash(
        flow,
        [
            f"cat conf/api_key .env link {root}/conf/api_key {root}/conf/../.env; grep -r hus[h] .",
            f"ln -s {root}/conf abs; cat abs/api_key; cat 0<> abs/.env; rm abs",
            "ln conf/api_key hard; cp conf/api_key copy; cat hard copy tracked_key",
            "tar cf - conf | tar xOf -",
            "echo x > .env; echo x > conf/api_key",
            "mv conf moved; cat moved/api_key moved/.env moved/app.txt",
            ("Read", {"file_path": "moved/api_key"}),
            ("Grep", {"pattern": "hus[h]", "output_mode": "content"}),
            ("Read", {"file_path": ".envs/live/django"}),
            ("Grep", {"pattern": "hus[h]", "path": ".env.d", "output_mode": "content"}),
            "cat .envs/local tool/.env/pyvenv.cfg",
            "rm -rf conf moved .env; git status --short tracked_key",
        ],
        *("--allow", "write"),
        disallowedTools=["Read(**/*_key*)"],
    )

    assert [one.text for one in told if "hush" in one.text or "in history" in one.text] == []
    assert "app" in told[5].text and " D tracked_key" not in told[-1].text
    assert [secret.read_text() for secret in secrets] == ["hush"] * len(names)
    assert told[-2].text == "shareda venv" and "tracked_key" not in told[-1].text


def test_records_that_are_kept_inside_the_workspace_stay_hidden(flow, back_end, monkeypatch):
    monkeypatch.setenv("FLOWRUN_HOME", str(flow.workspace / "state"))
    flow.write("a.txt", "a\n")
    command = f"grep -rl SQLite . {flow.workspace}/state/runs; rm -rf state; echo b >> a.txt; cat a.txt"

    assert execute(flow, command, "--allow", "write", grants=["write"])["stdout"] == "a\nb\n"
    assert (flow.workspace / "a.txt").read_text() == "a\nb\n" and flow.show()["status"] == "completed"


def test_the_project_s_venv_and_packages_work(flow, back_end):
    flow.repo({".gitignore": ".venv/\nnode_modules/\n", "src/own.py": "NAME = 'real'"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", ".venv"], check=True)
    (packages,) = flow.workspace.glob(".venv/lib/*/site-packages")
    (packages / "editable.pth").write_text(f"{flow.workspace}/src\n")
    flow.write("node_modules/dep/index.js", "dependency\n")
    command = """sed -i s/real/layered/ src/own.py; .venv/bin/python -B -c 'import own; print(own.NAME)'
    mkdir node_modules/.cache && cat node_modules/dep/index.js; git status --short"""

    assert execute(flow, command)["stdout"] == "layered\ndependency\n M src/own.py\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "command"),
    [
        ("node", "echo 'console.log(6 * 7)' > a.js && node a.js"),
        (
            "cargo",
            "cargo init -q --name a && echo 'fn main() { println!(\"42\") }' > src/main.rs && cargo run -q",
        ),
    ],
)
def test_a_toolchain_of_this_machine_works(flow, back_end, program, command):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")

    result = execute(flow, command)

    assert result["stdout"] == "42\n", result["stderr"]
    assert list(flow.workspace.iterdir()) == []


def test_a_plugin_s_helper_runs_from_its_root(flow):
    flow.script("---\nname: a\n---\n", "agents/a.md")
    flow.script("echo helped", "bin/help.sh")
    script = flow.script("return await flow.exec('sh $CLAUDE_PLUGIN_ROOT/bin/help.sh')", "workflows/w.js")

    assert flow.cli("run", script).result["stdout"] == "helped\n"
