"""Commands that run other commands."""

import re
from collections.abc import Iterator, Sequence

from flowrun.policy.shell import Unknowable, Word, split_command

_MAX_DEPTH = 8

# Any other variable may change what a program runs, as PATH and GIT_EXTERNAL_DIFF do.
_HARMLESS_VARIABLE = re.compile(
    r"(CI|TZ|TERM|LANG|LC_[A-Z]+|NO_COLOR|FORCE_COLOR|COLUMNS|NODE_ENV|RUST_BACKTRACE|RUST_LOG"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED)=[\w.,:/+-]*"
)
# These change how a command runs but not what it does. Each has the options that it may take here.
_TRANSPARENT = {
    "command": r"",
    "env": r"",
    "nice": r"(-n -?\d+ )?",
    "nohup": r"",
    "stdbuf": r"(-[ioe]\w+ )+",
    "time": r"(-p )?",
    "timeout": r"((-[ks] \w+|--(kill-after|signal)=\w+|--foreground|--preserve-status) )*[\d.]+[smhd]? ",
}
_RUN_ARGUMENTS = {
    *_TRANSPARENT,
    *("builtin", "busybox", "chroot", "chrt", "coproc", "doas", "exec", "flock", "ionice", "ltrace", "npx"),
    *("parallel", "setsid", "strace", "sudo", "taskset", "unshare", "watch", "xargs"),
}
_RUN_STRINGS = {"alias", "env", "flock", "parallel", "script", "su", "trap", "watch"}
_SHELLS = {"ash", "bash", "dash", "fish", "ksh", "sh", "zsh"}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_UNKNOWN = Word("", "…", known=False)


def unwrapped(words: Sequence[Word]) -> Sequence[Word] | None:
    """The command with one harmless variable or wrapper taken off; None if it starts with neither."""
    if not words or not words[0].known:
        return None
    if _HARMLESS_VARIABLE.fullmatch(words[0].source):
        return words[1:]
    options = _TRANSPARENT.get(words[0].text)
    rest = "".join(
        f"{word.source if word.source == word.text and word.known else '?'} " for word in words[1:]
    )
    found = None if options is None else re.match(options, rest)
    return (words[1 + found[0].count(" ") :] or None) if found else None


def commands_within(words: Sequence[Word], depth: int = 0) -> Iterator[Sequence[Word]]:
    """The command, and all that it may run. Too many rather than too few: this serves rules that deny."""
    if depth > _MAX_DEPTH:
        raise Unknowable("it nests commands too deeply")
    if not words:
        return
    yield words
    if (inner := unwrapped(words)) and inner[0].known and _may_be_program(inner[0]):
        yield from commands_within(inner, depth + 1)
        return
    tails = _tails(words)
    yield from tails
    for command in (words, *tails):
        for script in _scripts(command):
            for part in split_command(script):
                yield from commands_within(part.words, depth + 1)


def _tails(words: Sequence[Word]) -> list[Sequence[Word]]:
    """Every wrapper has options of its own, so any of its arguments may be the program."""
    program = words[0].text.rpartition("/")[2]
    if program == "find":
        starts = [at + 1 for at, word in enumerate(words[:-1]) if word.text in _FIND_ACTIONS]
        first = starts[0] if starts else len(words)
    elif program in _RUN_ARGUMENTS and not (program == "command" and words[1:2] == (Word.literal("-v"),)):
        first = 1
    else:
        return []
    if len(words) - first > 200:
        raise Unknowable(f"it gives {program} too many arguments")
    # xargs adds arguments that come from its input.
    fed = any(word.text.rpartition("/")[2] in ("xargs", "parallel") for word in words)
    return [(*words[at:], *[_UNKNOWN] * fed) for at in range(first, len(words)) if _may_be_program(words[at])]


def _may_be_program(word: Word) -> bool:
    return not re.match(r"-|\w+=", word.text)


def _scripts(words: Sequence[Word]) -> list[str]:
    """The arguments that are themselves shell commands."""
    program, arguments = words[0].text.rpartition("/")[2], words[1:]
    if program in _SHELLS or program in ("source", "."):
        operands = [word for word in arguments if not word.text.startswith(("-", "+"))]
        flags = "".join(word.text for word in arguments if re.fullmatch(r"-[a-zA-Z]+", word.text))
        if program == "." and not operands:
            return []
        if not operands or not operands[0].known or operands[0].text.startswith(("/dev/", "/proc/")):
            raise Unknowable(f"{program} would run commands that are not written out")
        if "c" not in flags and "s" in flags:
            raise Unknowable(f"{program} would run commands from its input")
        scripts = operands[: 1 + flags.count("o")] if "c" in flags else []
    elif program == "eval":
        scripts = [Word(" ".join(word.text for word in arguments), "", all(word.known for word in arguments))]
    elif program in _RUN_STRINGS:
        scripts = [word for word in arguments if program != "env" or not re.match(r"\w+=", word.text)]
    else:
        return []
    if not all(word.known for word in scripts):
        raise Unknowable(f"{program} would run commands that are not written out")
    return [
        re.sub(r"^(-S|[\w-]+=)", "", word.text) if program in ("alias", "env") else word.text
        for word in scripts
    ]
