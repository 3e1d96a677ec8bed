"""Tells light commands from heavy ones, which take turns on the cores."""

import os
import shlex

from flowrun.policy.shell import Part, outline

# Every command is asked, and a long one is slow to parse.
_LONGEST_LIGHT = 20_000
_LIGHT = {
    *("awk", "base64", "basename", "cat", "cd", "chmod", "cmp", "comm", "cp", "curl", "cut", "date", "diff"),
    *("dirname", "du", "echo", "env", "exit", "export", "false", "file", "find", "gh", "git", "grep", "head"),
    *("id", "jq", "kill", "ln", "ls", "mkdir", "mktemp", "mv", "nl", "od", "printenv", "printf", "ps", "pwd"),
    *("read", "readlink", "realpath", "rg", "rm", "rmdir", "sed", "seq", "set", "sha256sum", "sleep", "sort"),
    *("stat", "tail", "tee", "test", "touch", "tr", "tree", "true", "type", "uname", "uniq", "wc", "wget"),
    *("which", "whoami", "[", "[[", ":"),
}


def is_light(command: str | list[str]) -> bool:
    """A guess from the programs that it names. It decides only who waits, never what is allowed."""
    text = command if isinstance(command, str) else shlex.join(command)
    return len(text) <= _LONGEST_LIGHT and all(map(_is_light, outline(text).parts))


def _is_light(part: Part) -> bool:
    words = list(part.words)
    while words and (words[0].text in ("xargs", "env") or "=" in words[0].text):
        del words[0]
    if not words:
        return True
    name = os.path.basename(words[0].text if words[0].known else words[0].source.strip('"'))
    rest = [word.source for word in words[1:]]
    is_one_liner = len(rest) == 2 and rest[0] in ("-c", "-e") and rest[1].startswith(("'", '"'))
    is_glance = is_one_liner or rest in (["--version"], ["--help"])
    return name in _LIGHT or (is_glance and not name.endswith("sh"))
