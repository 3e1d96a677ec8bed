"""flowrun answer"""

import shlex

import click

from flowrun.cli.last import steered_run
from flowrun.cli.options import complete_run
from flowrun.core.errors import UsageError
from flowrun.record.shown import is_meant
from flowrun.record.store import Record
from flowrun.run.steering.client import answer_question
from flowrun.views.summary import waiting_lines
from flowrun.views.terminal import fact, stderr


@click.command()
@click.argument("run", shell_complete=complete_run)
@click.argument("text")
@click.option("--question", type=int, metavar="ID", help="The question that you mean, as `show` gives it.")
def command(run: str, text: str, question: int | None) -> None:
    """Answer a question that a run waits on.

    A request for a grant takes yes, no, or agent, which gives it to the one agent that asks.
    """
    files = steered_run(run)
    with Record(files.record) as record:
        state = files.read(record)
        if state.status != "running":
            raise UsageError(f"run {files.id} is {state.status}. See how to go on: flowrun show {files.id}")
        if question is None:
            if not state.questions:
                raise UsageError(f"run {files.id} waits on no question")
            question = state.questions[0].id
            if not is_meant(files, record, question):
                stderr().lines(waiting_lines(state))
                again = shlex.join(["flowrun", "answer", files.id, "--question", str(question), text])
                raise UsageError(f"you may not have seen this question. If you mean it: {again}")
        answer_question(files, question, text)
    stderr().lines(fact("Answered", one.text) for one in state.questions if one.id == question)
