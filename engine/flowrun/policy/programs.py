"""Whether a command runs a program, or only names it. In doubt it runs it."""

import re

from flowrun.policy.shell import outline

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
