"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml

from flowrun.cli.main import COMMANDS, cli
from tests.action.project import BASE, FAULTY, reviewers
from tests.docs.cli_reference import PAGE, reference
from tests.doubles.messages_api import result, text, tool
from tests.harness import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
MANUAL = sorted([*DOCS.glob("guide/*.md"), *DOCS.glob("reference/**/*.md")])


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def examples(language):
    # The tutorial's blocks build on each other, and have a test of their own.
    pages = [page for page in PAGES + MANUAL if page.name != "tutorial.md"]
    found = {
        f"{path_of(page)}-{n}": block for page in pages for n, block in enumerate(blocks(page, language), 1)
    }
    return pytest.mark.parametrize("example", found.values(), ids=found)


def commands(shell):
    lines = shell.replace("\\\n", " ").splitlines()
    words = [
        shlex.split(re.split(r" (?:\||>>?|2>) ", line)[0], comments=True)
        for line in lines
        if "flowrun " in line
    ]
    return [one[1:] for one in words if one and one[0] in ("flowrun", "bin/flowrun")]


def skeptic(quote, path):
    """Reads a file, and confirms every claim with a citation from it."""

    def reply(request):
        if "claims" in request.body["tools"][-1]["input_schema"].get("properties", {}):
            return result({"claims": [{"claim": "The change works."}]})
        if not request.turn:
            return tool("Read", file_path=path)
        evidence = [{"path": path, "line": 1, "quote": quote}]
        return result({"outcome": "confirmed", "reason": "It is so.", "evidence": evidence})

    return lambda request: reply(request) if "StructuredOutput" in request.tools else text("ok")


def test_the_command_reference_has_not_drifted():
    assert PAGE.read_text() == reference(), "run: .venv/bin/python -m tests.docs.cli_reference"


def test_the_readmes_commands_do_what_it_says(flow, monkeypatch):
    monkeypatch.chdir(ROOT)
    drafted, _, true, skeptics, false, show = commands("".join(blocks(PAGES[0], "sh")))
    by_experiment, by_check = blocks(PAGES[0], "text")
    with monkeypatch.context() as keyless:
        keyless.delenv("ANTHROPIC_API_KEY")
        assert flow.cli(*true).code == 0
        rejected = flow.cli(*false)
        assert (rejected.code, "60.80" in rejected.stdout, "64.80" in rejected.stdout) == (5, True, True)
        assert all(line in flow.cli(*show).stdout for line in by_check.splitlines())
        assert flow.cli(*skeptics, "--dry-run").code == 0
    assert flow.api.requests == []

    first_line = (ROOT / "docs/examples/invoice/invoice.py").read_text().splitlines()[0]
    flow.api.reply = skeptic(first_line, "invoice.py")
    assert flow.cli(*skeptics).code == 0
    assert flow.cli(*show).stdout.count("It is so.") >= 9

    flow.api.reply = lambda request: result(
        {"matches": True} if "You compare" in request.system else {"test": "assert shipping(50) == 0"}
    )
    assert flow.cli(*drafted).code == 5
    assert by_experiment in flow.cli(*show).stdout


def test_getting_started_runs_from_top_to_bottom(flow):
    flow.repo({"app.py": "def add(a, b): return a + b\n"})
    flow.api.reply = skeptic("def add(a, b)", "app.py")
    for words in commands("".join(blocks(ROOT / "docs/guide/getting-started.md", "sh"))):
        # The report is a new file in the workspace.
        out = flow.cli(*words, *(["--stale", "keep"] if words[0] == "resume" else []))
        assert out.code == 0, (words, out.stderr)


@pytest.mark.slow
def test_the_gitlab_job_gates_a_merge_request(flow, any_back_end, monkeypatch):
    flow.repo(BASE)
    flow.git("clone", "-q", "--bare", ".", str(flow.home / "with-a-token.git"))
    flow.git("remote", "add", "origin", str(flow.home / "with-a-token.git"))
    for name, content in {**FAULTY, ".claude/workflows/review.js": "return 'steered'"}.items():
        flow.write(name, content)
    flow.git("add", "-A")
    flow.git("commit", "-qm", "Halve")
    flow.api.reply = reviewers()
    monkeypatch.setenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "main")
    monkeypatch.setenv("CI_PROJECT_URL", "https://gitlab.example/app")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    job = yaml.safe_load(blocks(DOCS / "guide/pull-requests.md", "yaml")[-1])["review"]

    ended = [subprocess.run(["bash", "-ec", "\n".join(job[part])]) for part in ("script", "after_script")]

    assert [one.returncode for one in ended] == [5, 0]
    assert "half(3) gives 1" in (flow.workspace / job["artifacts"]["paths"][0]).read_text()
    assert "with-a-token" not in (flow.workspace / ".git/config").read_text()


def test_the_sandbox_example_removes_nothing(flow):
    kept = flow.write("src/app.py", "pass\n")
    flow.write("README.md", "An app.\n")
    out = flow.run(blocks(DOCS / "reference/agents/sandbox.md", "js")[0])
    assert (out.code, out.result, kept.exists()) == (0, "README.md\n", True)


@examples("js")
def test_a_script_runs(flow, example):
    flow.script("export const brief = ''", "lib/prompts.js")
    flow.script("[]", "rules.json")
    flow.script("", "style.md")
    out = flow.run(example, "--dry-run")
    assert out.code == 0, out.stderr


@examples("python")
def test_a_python_example_runs(flow, example):
    done = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@examples("toml")
def test_a_config_example_loads(flow, example):
    assert tomllib.loads(example)
    flow.config(example)
    out = flow.run("return 1", "--dry-run")
    assert out.code == 0, out.stderr


@examples("sh")
def test_a_command_has_only_real_options(example):
    for words in commands(example):
        name, rest = (words[0], words[1:]) if words[0] in COMMANDS else ("run", words)
        assert words[0] in COMMANDS or re.search(r"\.m?js$|[/:]|^-", words[0]), words
        # With the real settings, since a command keeps the help option of its first context.
        top = click.Context(cli, **cli.context_settings)
        context = click.Context(cli.get_command(top, name), parent=top)
        assert context.command.make_parser(context).parse_args(rest)


@pytest.mark.parametrize("page", PAGES + MANUAL, ids=path_of)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings], link


def test_the_readme_links_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


def test_the_readme_links_the_guide_and_the_reference():
    assert [page.name for page in MANUAL if f"({path_of(page)})" not in PAGES[0].read_text()] == []
