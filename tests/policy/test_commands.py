import shlex
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flowrun.core.errors import CallRejected, Refused
from flowrun.policy.shell import Unknowable, split_command


def passes(policy, command):
    try:
        policy.check_command(command)
    except Refused:
        return False
    return True


def wrong(policy, *, passing, refused):
    return [one for one in passing if not passes(policy, one)] + [
        one for one in refused if passes(policy, one)
    ]


def test_every_part_of_a_command_must_match_an_allowing_rule(make_policy):
    policy = make_policy(
        tools=["Bash(git diff:*)", "Bash(git log *)", "Bash(npm test)", "Bash(head:*)", "Bash(cat:*)"]
    )
    passing = [
        *(
            "git diff",
            "git diff HEAD~1 -- 'a b'",
            "git  'diff'",
            "git log",
            "npm test",
            "npm test # all of them",
        ),
        *("git diff | head -5", "git diff && git log; npm test", "git diff 2>&1 >/dev/null", "(git diff)"),
        *("git diff $(git log -1 --format=%H)", 'git diff "$BASE" ${HOME}/*.py', "git diff \\\n  --stat"),
        *("CI=1 npm test", "timeout 60 npm test", "time nice -n 5 git diff", "env NO_COLOR=1 git log"),
        *(
            'for f in a b; do git diff "$f"; done',
            "cat <<'END'\n$(touch x)\nEND",
            "head < a.txt",
            "cat <(git log)",
        ),
        "git diff && " * 500 + "git log",
        ["git", "diff", "; touch x"],
    ]
    refused = [
        *("git difftool", "git", "git push", "npm test -- --update", "'git diff'", "./git diff", "gi$T diff"),
        *(
            "git diff; touch x",
            "git diff && touch x",
            "git diff | tee x",
            "git diff & touch x",
            "git diff\ntouch x",
        ),
        *(
            "git diff $(touch x)",
            "git diff `touch x`",
            'git diff "$(touch x)"',
            "cat <(touch x)",
            "cat <<< $(touch x)",
        ),
        *("git diff ${x:-$(touch x)}", "git diff ${x:-`touch x`}", "git diff $((x))", "git diff ${x@P}"),
        *(
            "git diff > x",
            "git diff >> x",
            "git diff &> x",
            "git diff >& x",
            "> x",
            "(git diff) > x",
            "git diff >$f",
        ),
        *(
            "GIT_EXTERNAL_DIFF=x git diff",
            "PATH=.; git diff",
            "export PATH=.",
            "for PATH in .; do git diff; done",
        ),
        *(
            "env PAGER=x git log",
            "timeout 5 touch x",
            "sudo git diff",
            "sh -c 'git diff'",
            "timeout $T git diff",
        ),
        *("cat <<END\n$(touch x)\nEND", "cat <<END\n`touch x`\nEND", "cat <<END | touch x\ntext\nEND"),
        *(
            "npm test >/dev/null --update",
            "git diff 'open",
            "git diff\r\ntouch x",
            "(" * 500 + "git diff" + ")" * 500,
        ),
        ["sh", "-c", "git diff"],
    ]
    assert wrong(policy, passing=passing, refused=refused) == []


def test_a_denying_rule_is_not_dodged_by_how_the_command_is_written(make_policy):
    policy = make_policy(disallowed=["Bash(rm:*)", "Bash(git push:*)"])
    passing = [
        *(
            "ls",
            "echo rm",
            "rmdir x",
            "git status",
            "git commit -m 'rm push'",
            "git log --grep push",
            "ls *.py > out",
        ),
        *(
            'git diff "$BASE"',
            "timeout 5 grep rm a.txt",
            "X=1 make",
            "bash build.sh",
            "sh -c 'ls | wc'",
            "cd ~ && ls",
        ),
        *(
            "find . -name '*.py' -exec wc -l {} +",
            "ls | xargs wc -l",
            '[ -f "$x" ] && cat "$x"',
            "command -v rm",
        ),
        *(". .venv/bin/activate && pytest", "export A=1; python - <<'END'\nprint(1)\nEND", "~/bin/tool x"),
        *('echo "exit: $?"', "if [[ -n $x ]]; then ls; fi", "echo ${x:-none} {a,b}", "git -C src status"),
    ]
    refused = [
        *("rm x", "'rm' x", 'r"m" x', "\\rm x", "r\\m x", "/bin/rm x", "../bin/RM x", "$'rm' x", "r\\\nm x"),
        *("/bin/r? x", "{rm,x}", "$X x", "$(echo rm) x", "A=1 rm x", "ls; rm x", "echo $(rm x)", "x=$(rm x)"),
        *(
            "env rm x",
            "env -i A=1 rm x",
            "env -S 'rm x'",
            "sudo -u me rm x",
            "command rm x",
            "exec rm x",
            "time rm x",
        ),
        *(
            "timeout -s KILL 5 rm x",
            "nohup rm x &",
            "ls | xargs rm",
            "ls | xargs -I{} rm {}",
            "find . -exec rm {} +",
        ),
        *(
            "sh -c 'rm x'",
            'bash -lc "ls; rm x"',
            "bash -o pipefail -c 'rm x'",
            "eval rm x",
            'eval "$x"',
            "echo rm | sh",
        ),
        *(
            "sh <<< 'rm x'",
            "source <(echo rm x)",
            "trap 'rm x' EXIT",
            "f() { rm x; }; f",
            "sudo sh -c 'env rm x'",
        ),
        *(
            "git push",
            "git 'push' origin",
            "git -C . push",
            "git -c a=b --no-pager push",
            "git >/dev/null push",
        ),
        *("git $X", 'git "$X"', "git pus?", "echo push | xargs git", "ls && git 2>&1 push", "~/bin/rm x"),
        ["/bin/rm", "x"],
        ["bash", "-c", "git push"],
    ]
    assert wrong(policy, passing=passing, refused=refused) == []


def test_wildcards_and_exact_rules(make_policy):
    rules = [
        "Bash(npm run test*)",
        "Bash(git * main)",
        "Bash(cd web && make > log)",
        "Bash(A=b make)",
        "Bash(ls a?)",
    ]
    passing = ["npm run test:unit -x", "git log --stat main", "cd web && make > log", "A=b make", "ls 'a?'"]
    refused = ["npm run build", "git log main x", "cd web", "A=c make", "make", "ls ab"]
    assert wrong(make_policy(tools=rules), passing=passing, refused=refused) == []
    denying = make_policy(disallowed=["Bash(git push --force:*)", "Bash(make clean)", "Bash(*secret*)"])
    refused = [
        "git push origin --force",
        "git push --force",
        "make clean",
        "make -j4 clean",
        "cat a secret b",
    ]
    assert wrong(denying, passing=["git push origin", "make clean all"], refused=refused) == []


def test_deny_outranks_allow_and_every_list_must_agree(make_policy):
    policy = make_policy(
        tool_lists=[["Bash(git:*)", "Bash(ls:*)"], ["Read", "Bash"]],
        bash_clamp=["Bash(git:*)", "Bash(cat:*)"],
        disallowed=["Bash(git push:*)"],
    )
    assert wrong(policy, passing=["git status"], refused=["git push", "ls", "cat x"]) == []
    assert not passes(make_policy(bash_clamp=[]), "ls")


def test_with_no_rules_nothing_is_parsed_or_refused(make_policy):
    assert passes(make_policy(tools=["Bash", "Bash(ls:*)"]), "$X 'open")


def test_a_refusal_names_the_part_and_the_rule(make_policy):
    with pytest.raises(Refused, match=r"`touch x`.*Bash\(git diff:\*\)"):
        make_policy(tools=["Bash(git diff:*)"]).check_command("git diff && touch x")
    with pytest.raises(CallRejected, match="bashCommandClamp"):
        make_policy(bash_clamp=["git diff"])


@pytest.mark.slow
@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.text(" \t\n'\"\\$`;&|<>(){}*?#~=!ab€", max_size=6), max_size=4))
def test_quoted_arguments_are_one_part_with_the_same_words_or_are_refused(arguments):
    words = ["tool", *arguments]
    try:
        parts = split_command(shlex.join(words))
    except Unknowable:
        assert any("\\\n" in one or "\n\\" in one for one in arguments)
    else:
        assert [[(word.text, word.known) for word in part.words] for part in parts] == [
            [(one, True) for one in words]
        ]


FORMS = [
    *(
        "{}; {}",
        "{} && {}",
        "{} | {}",
        "{}\n{}",
        "({}); {}",
        "{{ {}; }}; {}",
        "if {}; then {}; fi",
        "! {} || {}",
    ),
    *(
        "good $({}) <({})",
        'good "$({})" `{}`',
        "x=$({}) {}",
        "good '{}' \"{}\"",
        "good # {}\n{}",
        "good a#b; {}; {}",
    ),
    *(
        "good <<E\n{}\nE\n{}",
        "good <<'E' && {}\n{}\nE",
        "good ${{x:-{}}}; {}",
        "case x in x) {};; y) {};; esac",
    ),
    *("good \\; {}; {}", "{} 2>&1 {}", "time {}; {}", "good $'\\'' ; {} #' {}"),
]
NAMES = st.sampled_from(["good", "good x", "bad", "'bad' x", "b\\ad", "good bad"])
COMMANDS = st.recursive(
    NAMES, lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner), max_leaves=4
)


def test_a_command_that_passes_never_makes_bash_run_what_the_rules_forbid(make_policy, tmp_path):
    policies = [make_policy(tools=["Bash(good:*)"]), make_policy(disallowed=["Bash(bad:*)"])]
    stand_ins = "exec 9>&1 >/dev/null 2>&1 </dev/null; good() { :; }; bad() { echo ran >&9; }\n"
    passed = []

    @settings(derandomize=True, max_examples=400, deadline=None)
    @given(COMMANDS)
    def check(command):
        if any(passes(policy, command) for policy in policies):
            passed.append(command)
            assert (
                subprocess.run(["bash", "-c", stand_ins + command], cwd=tmp_path, capture_output=True).stdout
                == b""
            )

    check()
    assert len(passed) > 20
