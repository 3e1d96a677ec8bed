"""Withdraws the last verdict, and fetches the result that this review builds on."""

import os
import shutil
from pathlib import Path

from job import CannotStart, Job, annotate, append
from rest import ApiError
from seal import SHORTEST_KEY, signing_key, unseal
from summary import Summary, is_latest, under_way


def begin(job: Job) -> int:
    if job.folder.exists():
        shutil.rmtree(job.folder)
    job.reports.mkdir(parents=True)
    append("GITHUB_OUTPUT", f"reports={job.reports}")
    sealed = ""
    try:
        summary = Summary(job)
        sealed = summary.sealed
        if is_latest(job):
            summary.write(under_way(job), sealed)
    except ApiError as error:
        annotate("warning", f"The summary on the pull request could not be updated. {error}")
    _refuse_programs_in_the_checkout()
    if not signing_key():
        annotate("notice", "There is no signing-key, so every push is reviewed whole.")
    elif len(signing_key()) < SHORTEST_KEY:
        raise CannotStart(f"signing-key needs {SHORTEST_KEY} characters. Make one: openssl rand -hex 32")
    elif earlier := unseal(job, sealed):
        job.earlier.write_bytes(earlier)
    elif sealed:
        annotate("warning", "The earlier result has no valid signature, so the whole change is reviewed.")
    return 0


def _refuse_programs_in_the_checkout() -> None:
    """The pull request is about to replace those files, and later steps would run them with no sandbox."""
    workspace = Path(os.environ["GITHUB_WORKSPACE"]).resolve()
    if Path(os.environ["GITHUB_ACTION_PATH"]).resolve().is_relative_to(workspace):
        raise CannotStart("The pull request could replace this Action. Use it as OWNER/REPOSITORY@COMMIT.")
    for folder in os.get_exec_path():
        # A link there may lead out for now, but the pull request can replace the link.
        if any(one.resolve() == workspace for one in (workspace / folder, *(workspace / folder).parents)):
            raise CannotStart(
                f'The pull request could put its own programs in "{folder}", which is on PATH. '
                "Install your tools outside the checkout, such as in $RUNNER_TEMP."
            )
