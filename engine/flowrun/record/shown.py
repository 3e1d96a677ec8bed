"""Which question an answer is meant for, when it names none."""

from contextlib import suppress

from flowrun.record import events as e
from flowrun.record.runs import RunFiles
from flowrun.record.store import Record


def note_shown(files: RunFiles, question: int) -> None:
    """A command has shown it as the first that the run waits on."""
    with suppress(OSError):
        files.shown.write_text(str(question))


def is_meant(files: RunFiles, record: Record, question: int) -> bool:
    """A run's first question cannot be mistaken for another. A later one must have been shown."""
    if next(record.all(e.QuestionAsked)).id == question:
        return True
    try:
        return files.shown.read_text() == str(question)
    except OSError:
        return False
