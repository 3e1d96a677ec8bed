"""A file that Claude Code's settings deny reaches no model through the shell, git or a worktree."""

import sys

import pytest

from flowrun.sandbox.session import SUPERVISOR
from tests.meanwhile import before_and_after
from tests.policy.claude_settings import deny, read, sent
from tests.sandbox.probes import PYTHON, bash

pytestmark = pytest.mark.usefixtures("back_end")


@pytest.fixture
def project(flow):
    deny(flow.workspace, "Read(./private/**)", "Read(*.pem)", "Edit(./vendor/**)")
    files = {"private/deep/a.txt": "hush\n", "pkg/b.pem": "hush\n", "pkg/c.txt": "shown\n", "vendor/d": "d\n"}
    flow.repo({**files, "gone.pem": "hush\n"})
    flow.git("rm", "-q", "gone.pem")
    flow.write("pkg/b.pem", "hush again\n")
    flow.git("commit", "-qam", "Second")


def test_no_tool_shows_a_denied_file_by_any_name(flow, project):
    (flow.workspace / "file-link").symlink_to("pkg/b.pem")
    (flow.workspace / "folder-link").symlink_to("private")
    uses = [
        "cat private/deep/a.txt pkg/b.pem file-link folder-link/deep/a.txt; grep -R . *",
        f"{PYTHON} -c 'print(open(\"pkg/b.pem\").read())'",
        "mv private moved; cp pkg/b.pem copy; ln pkg/b.pem hard; cat moved/deep/a.txt copy hard",
        read("file-link"),
        read("folder-link/deep/a.txt"),
        ("Grep", {"pattern": ".", "output_mode": "content"}),
        ("Grep", {"pattern": ".", "path": "folder-link", "output_mode": "content"}),
        ("Glob", {"pattern": "**/*.txt"}),
    ]

    told = bash(flow, uses, readOnly=True)

    assert "hush" not in sent(flow)
    assert "shown" in told[0].text and told[-1].text == "pkg/c.txt"


def test_a_denied_folder_that_is_a_symlink_is_hidden_where_it_leads(flow):
    flow.write("store/a.txt", "hush\n")
    (flow.workspace / "private").symlink_to("store")
    deny(flow.workspace, "Read(./private/**)")
    bash(flow, ["cat private/a.txt store/a.txt", read("store/a.txt")])
    assert "hush" not in sent(flow)


def test_a_rule_hides_a_file_of_the_system(flow):
    deny(flow.home, "Read(//etc/group)")
    hidden, shown = bash(flow, ["grep -c root /etc/group", "grep -c ^root /etc/passwd"])
    assert hidden.is_error and shown.text == "1"


def test_a_rule_does_not_hide_the_python_that_the_sandbox_needs(flow):
    deny(flow.home, f"Read(/{sys.base_prefix}/**)", f"Read(/{SUPERVISOR})")
    assert bash(flow, ["echo ran"])[0].text == "ran"


def test_git_does_not_print_a_denied_file(flow, project):
    commands = ["git log -p", "git diff HEAD~", "git grep -h . HEAD", "git diff", "git status --short"]

    *printed, diff, status, shown = bash(flow, [*commands, "git show 'HEAD~:gone.pem'"])

    assert "hush" not in sent(flow)
    assert "shown" in printed[0].text and not any(one.is_error for one in printed)
    assert diff.text == status.text and "private" not in status.text and not status.is_error
    assert "the rule Read(*.pem)" in shown.text
    assert "git tracks it" in " ".join(flow.last.stderr.split())


def test_an_agent_can_commit_beside_denied_files(flow, project):
    flow.write("pkg/b.pem", "the user's own change\n")

    [told] = bash(flow, ["echo new > pkg/c.txt && git add -A && git commit -qm Third"], "--allow", "commit")

    assert not told.is_error, told.text
    assert flow.git("show", "--name-only", "--format=") == "pkg/c.txt\n"
    assert flow.git("status", "--short") == " M pkg/b.pem\n"
    assert {line[0] for line in flow.git("ls-files", "-t").splitlines()} == {"H"}


def test_git_beside_denied_files_sees_what_the_user_stages_meanwhile(flow, project):
    def stage():
        flow.write("new.txt", "new\n")
        flow.git("add", "new.txt")

    assert before_and_after(flow, ("Bash", {"command": "git status --short"}), stage)[1] == "A  new.txt"


@pytest.mark.parametrize("options", [{}, {"isolation": "worktree"}], ids=["workspace", "worktree"])
def test_from_a_subfolder_the_rest_of_the_checkout_keeps_its_rules(flow, project, monkeypatch, options):
    monkeypatch.chdir(flow.workspace / "pkg")

    told = bash(flow, ["cat ../private/deep/a.txt b.pem c.txt", read("../private/deep/a.txt")], **options)

    assert "shown" in told[0].text and "hush" not in sent(flow)


def test_a_command_cannot_change_what_an_edit_rule_names(flow, project):
    [told] = bash(flow, ["echo new > vendor/d; echo new > pkg/c.txt"], "--allow", "write")

    assert "Edit(./vendor/**)" in told.text
    assert flow.git("status", "--short") == " M pkg/c.txt\n"


def test_steps_give_a_script_nothing_of_a_denied_file(flow, project):
    out = flow.run(
        """
        const command = 'cat private/deep/a.txt pkg/b.pem pkg/c.txt'
        const tree = await flow.worktree()
        await flow.exec('echo new >> pkg/c.txt; rm -r private', { worktree: tree.id, grants: ['write'] })
        const ran = await flow.experiment({ command, control: { ref: 'HEAD~' } })
        return [await flow.exec(command), await tree.diff(), ran]
        """,
        *("--allow", "write"),
    )
    assert out.code == 0 and "shown" in out.stdout and "hush" not in out.stdout


@pytest.mark.slow
def test_a_screenshot_does_not_load_a_denied_file(flow, project, chromium):
    flow.write("page.html", "<script>fetch('pkg/b.pem').then(r => r.text()).then(console.error)</script>")
    page, direct = bash(
        flow, [("Screenshot", {"target": name}) for name in ("page.html", "pkg/b.pem")], "--allow", "web"
    )
    assert not page.is_error and direct.is_error and "hush" not in sent(flow)
