"""Whether a command runs a program, or only names it. In doubt it runs it."""

import re

from flowrun.policy.shell import Unknowable, outline, split_command
from flowrun.policy.wrappers import commands_within

# These take their arguments and their input for data.
_PRINTERS = {"cat", "cd", "echo", "grep", "head", "ls", "printf", "tail", "true", "wc", "which"}


def only_prints(command: str) -> bool:
    """Whether it surely writes no file and starts nothing that it names."""
    found = outline(command)
    return not found.doubt and all(part.program in _PRINTERS for part in found.parts)


def may_run(command: str, *programs: str) -> list[list[str]]:
    """Each mention of these programs, with what follows. Any other, such as python, may act on one."""
    # This is a search and no parse, since the text around a name may be of any language.
    found = re.findall(rf"\b({'|'.join(programs)})\b(?=([^|;&\n]{{0,500}}))", command)
    mentions = [[name, *rest.split()] for name, rest in dict.fromkeys(found)]
    return [] if mentions and only_prints(command) else mentions


def runs(command: str, program: str) -> list[list[str]]:
    """Where the shell itself starts the program, also by a wrapper. If that is hidden, as `may_run`."""
    try:
        commands = [words for part in split_command(command) for words in commands_within(part.words)]
    except Unknowable:
        return may_run(command, program)
    own = [words for words in commands if words[0].text.rpartition("/")[2] == program]
    # An expansion may hide the program or, before any plain operand, its subcommand.
    hidden = not all(words[0].known for words in commands) or any(
        words[1].text[:1] in ("", "-") and not word.known for words in own for word in words[1:]
    )
    found = [[word.text for word in words] for words in own]
    return found + may_run(command, program) if hidden else found
