"""git gives the same answers inside as outside, and commits, in each kind of checkout."""

import os
import subprocess

import pytest

from tests.sandbox.probes import execute

# Each starts beside `origin`, a repository with two commits, and ends in the folder that is the workspace.
CLONE = "git clone -q origin work; cd work"
WITH_MODULE = (
    "git init -q work; cd work; git submodule -q add ../origin lib; touch a; git add a; git commit -qm Top"
)
KINDS = {
    "plain": CLONE,
    "subfolder": f"{CLONE}/sub",
    "detached HEAD": f"{CLONE}; git checkout -q HEAD~",
    "no commit yet": "git init -q work; cd work; touch a",
    "packed": f"{CLONE}; git gc -q; git commit-graph write --reachable",
    "linked worktree": "git -C origin worktree add -q ../work; cd work",
    "subfolder of a linked worktree": "git -C origin worktree add -q ../work; cd work/sub",
    "worktree in its repository": "git -C origin worktree add -q trees/one; cd origin/trees/one",
    "worktree of a bare repository": (
        "git clone -q --bare origin bare.git; git -C bare.git worktree add -q ../work main; cd work"
    ),
    "worktree inside a bare repository": (
        "git clone -q --bare origin bare.git; git -C bare.git worktree add -q one main; cd bare.git/one"
    ),
    "worktree with its own config": (
        "git -C origin worktree add -q ../work; cd work; git config extensions.worktreeConfig true;"
        "git config --worktree user.name Other"
    ),
    "with a submodule": WITH_MODULE,
    "submodule": f"{WITH_MODULE}; cd lib",
    "subfolder of a submodule": f"{WITH_MODULE}; cd lib/sub",
    "linked worktree with a submodule": (
        f"{WITH_MODULE}; git worktree add -q ../linked; cd ../linked; git submodule -q update --init"
    ),
    "separate git dir": "git clone -q --separate-git-dir store origin work; cd work",
    "symlinked .git": f"{CLONE}; mv .git ../store; ln -s ../store .git",
    "symlinked objects": f"{CLONE}; mv .git/objects ../objects; ln -s ../../objects .git/objects",
    "core.worktree": f'{CLONE}; git config core.worktree "$PWD"',
    "shared": "git clone -q --shared origin work; cd work",
    "shared twice": "git clone -q --shared origin middle; git clone -q --shared middle work; cd work",
    "reference": 'git clone -q --reference origin "file://$PWD/origin" work; cd work',
    "relative alternates": (
        "git clone -q --shared origin work; cd work;"
        "echo ../../../origin/.git/objects > .git/objects/info/alternates"
    ),
    "submodule with a reference": WITH_MODULE.replace(
        "add ../origin", 'add --reference ../origin "file://$PWD/../origin"'
    ),
    "shallow": 'git clone -q --depth 1 "file://$PWD/origin" work; cd work',
    "partial": (
        "git -C origin config uploadpack.allowFilter true;"
        'git clone -q --filter=blob:none "file://$PWD/origin" work; cd work'
    ),
    "sparse": f"{CLONE}; git sparse-checkout set --sparse-index other",
    "split index": f"{CLONE}; git config core.splitIndex true; git update-index --split-index",
    "many files": f"{CLONE}; git config feature.manyFiles true; rm .git/index; git reset; git status",
    "sha256": "git init -q --object-format=sha256 work; cd work; touch a; git add a; git commit -qm One",
    "included config": f'git config -f more user.name Other; {CLONE}; git config include.path "$PWD/../more"',
    "config included from home": (
        f"git config -f ~/more user.name Other; {CLONE}; git config include.path '~/more'"
    ),
    "conditional global config": (
        f"git config -f ~/more user.name Other; {CLONE};"
        'git config --global "includeIf.gitdir:$PWD/.path" more'
    ),
    "global ignores and attributes": (
        "mkdir -p ~/.config/git; (cd ~/.config/git; echo junk > ignore; echo 'a -diff' > attributes);"
        f"{CLONE}; touch junk"
    ),
    "signing": f"{CLONE}; git config commit.gpgSign true",
    "hooks": f"{CLONE}; printf '#!/bin/sh\\ntrue' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit",
    "odd path": 'git clone -q origin "it\'s é"; cd "it\'s é"',
    "another user's": f"{CLONE}; git config --global safe.directory '*'; chown -R 12345 . || true",
}
ORIGIN = """
git config --global user.name Test; git config --global user.email test@example.com
git config --global protocol.file.allow always; git config --global init.defaultBranch main
git init -q origin; mkdir origin/sub
for n in 1 2; do echo $n | tee origin/a > origin/sub/a; git -C origin add .; git -C origin commit -qm $n; done
"""
READ = """git status --short --branch; git diff; git log --all --format='%H %s'; git ls-files --stage
git submodule foreach -q git log --oneline; git var GIT_AUTHOR_IDENT | cut -d'>' -f1"""


def outside(script, folder):
    done = subprocess.run(["bash", "-ec", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow(but=["-plain]", "-linked worktree]"])
@pytest.mark.parametrize("kind", KINDS)
def test_git_works_inside_as_it_does_outside(flow, back_end, kind):
    root = outside(f"{ORIGIN}{KINDS[kind]}\necho edited >> a; pwd", flow.workspace).splitlines()[-1]
    os.chdir(root)

    read = execute(flow, READ)
    assert (read["stderr"], read["stdout"]) == ("", outside(READ, root))

    if kind == "symlinked objects" or (kind, back_end) == ("another user's", "bubblewrap"):
        return  # These can only be read.
    commit = "echo new > b; git add a b && git commit -qm Inside"
    made = execute(flow, commit, "--allow", "commit", grants=["commit"])
    assert (made["code"], made["stderr"]) == (0, "")
    after = "git fsck --no-dangling; git status --short; git log -1 --format='%s by %an'; git show HEAD:./b"
    assert outside(after, root) == f"Inside by {outside('git config user.name', root)}new\n"
