"""Limits heavy commands by cores. Light ones never wait behind them."""

import asyncio
import contextlib
import os
import re
from contextlib import AbstractAsyncContextManager

_LIGHT = {
    *("awk", "base64", "basename", "cat", "cd", "chmod", "cmp", "comm", "cp", "curl", "cut", "date", "diff"),
    *("dirname", "du", "echo", "env", "exit", "export", "false", "file", "find", "gh", "git", "grep", "head"),
    *("id", "jq", "kill", "ln", "ls", "mkdir", "mktemp", "mv", "nl", "od", "printenv", "printf", "ps", "pwd"),
    *("read", "readlink", "realpath", "rg", "rm", "rmdir", "sed", "seq", "set", "sha256sum", "sleep", "sort"),
    *("stat", "tail", "tee", "test", "touch", "tr", "tree", "true", "type", "uname", "uniq", "wc", "wget"),
    *("which", "whoami", "[", "[[", ":", "for", "done", "fi", "}"),
}
_QUOTED = re.compile(
    r"""(?s)<<-?\s*['"]?(\w+)['"]?([^\n]*)\n.*?\n\s*\1\b|'[^']*'|"(?:[^"\\]|\\.)*"|\d?>&\d"""
)
_PROGRAM = re.compile(
    r"\s*(?:(?:if|then|else|elif|do|while|until|xargs|env|!|\{|\w+=\S*)(?:\s+|$))*(\S*)(.*)"
)
_GLANCE = re.compile(r"\s*(--version|--help|-[ce]\s+_)\s*")


def is_light(command: str | list[str]) -> bool:
    """A guess from the programs that it names. It decides only who waits, never what is allowed."""
    if isinstance(command, str):
        parts = re.split(r"[|;&()`\n]", _QUOTED.sub(r"_\2", command[:20_000]))
    else:
        parts = [" ".join(word if word.startswith("-") or word is command[0] else "_" for word in command)]
    for program, rest in (found.groups() for part in parts if (found := _PROGRAM.match(part))):
        name = os.path.basename(program)
        is_glance = _GLANCE.fullmatch(rest) and not name.endswith("sh")
        if name and name not in _LIGHT and not is_glance:
            return False
    return True


class Slots:
    def __init__(self) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._heavy = asyncio.Semaphore(max(2, cores or 1))

    def take(self, command: str | list[str]) -> AbstractAsyncContextManager[None]:
        return contextlib.nullcontext() if is_light(command) else self._heavy
