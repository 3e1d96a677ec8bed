"""Where a command's output can have come from: a file, or the agent's own typing. No I/O."""

import os
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from flowrun.core.tool_results import Sighting
from flowrun.evidence.command_lines import Invocation, invocations, spelled, without_cd
from flowrun.evidence.grep_commands import grep_command
from flowrun.evidence.quotes import spaced, substantial, unnumbered
from flowrun.policy.patterns import expand_braces
from flowrun.policy.programs import may_run, only_prints
from flowrun.policy.shell import outline

_SHELL_QUOTING = re.compile(r"\\[nt]|[\"'\\]")
_READERS = {"cat", "head", "tail", "grep", "rg", "sed", "nl", "tac"}
# The letters are the prefixes of git's diffs.
_BEFORE_A_PATH = r"""(?<![^\s'"])(?:[abciow]/|\$PWD/)?"""
_COMPLAINT = re.compile(r"^(?:grep:|rg:|fatal:|error:|regex parse error)", re.MULTILINE)


def takes_file(run: Sighting, path: str, root: str) -> bool:
    """Whether the file is among the command's arguments: by name, by a wildcard, or in a grep's folder."""
    for invocation in invocations(run.source, root):
        grep = grep_command(invocation)
        for text in filter(None, map(spelled, grep.operands if grep else invocation.arguments)):
            places = [PurePosixPath(path), *(PurePosixPath(path).parents if grep and grep.recurses else ())]
            try:
                patterns = [
                    os.path.normpath(os.path.join(invocation.folder, one)) for one in expand_braces(text)
                ]
            except ValueError:
                continue
            if any(str(place) == one or place.match(one) for place in places for one in patterns):
                return True
    return False


def mentions_file(run: Sighting, path: str, root: str) -> bool:
    """Whether the command or its output names the file, as a diff or a traceback does."""
    name, said = os.path.basename(path), f"{run.source}\n{run.text}"
    whole = path.removeprefix(f"{root}/")
    as_git_quotes = "".join(chr(byte) if byte < 128 else f"\\{byte:o}" for byte in os.fsencode(whole))
    if re.search(rf"{_BEFORE_A_PATH}(?:{re.escape(whole)}|{re.escape(as_git_quotes)})", said):
        return True
    for word in re.findall(r"[^\s'\"`:=(<>;|&,]+", said):
        head, found, _ = word.rpartition(name)
        if found and path.endswith("/" + re.sub(r"^(?:[ab]/|\.\.?/|/)*", "", head) + name):
            return True
    return False


def echoes(quote: str, run: Sighting, earlier: Sequence[Sighting], root: str) -> bool:
    """Whether the agent typed the quote itself, in that command or into a file that it may print."""
    own = [_typed_output(run, root)]
    if _prints_a_file(run.source):
        own += [other.source for other in earlier if _may_write(other.source)]
    if not substantial(quote):
        return f" {spaced(quote)}" in " " + spaced(" ".join(own))
    typed = _letters(" ".join(own))
    # Line by line, or two echo commands would make a quote that is in neither.
    return all(_letters(line) in typed for line in unnumbered(quote).split("\n"))


def _prints_a_file(command: str) -> bool:
    parts = outline(without_cd(command).lstrip()).parts
    words = [word.text for word in parts[0].words] if parts and not parts[0].start else []
    return bool(words) and not parts[0].assignments and (words[0] in _READERS or words[:2] == ["git", "grep"])


def _may_write(command: str) -> bool:
    """Any `>` counts, since awk and sh -c redirect too."""
    return (">" in command and not only_prints(command)) or bool(may_run(command, "tee"))


def _typed_output(run: Sighting, root: str) -> str:
    """The command without the patterns of its greps, which are printed only if they are found."""
    chain = [] if _COMPLAINT.search(run.text) else invocations(run.source, root)
    if not chain or not _prints_a_file(run.source) or not any(map(grep_command, chain)):
        return run.source
    return " ".join(map(_without_patterns, chain))


def _without_patterns(invocation: Invocation) -> str:
    grep = grep_command(invocation)
    return " ".join(word.source for word in (grep.operands if grep else invocation.words))


def _letters(text: str) -> str:
    return spaced(_SHELL_QUOTING.sub("", text)).replace(" ", "").strip("`.…")
