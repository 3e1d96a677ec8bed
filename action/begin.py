"""Withdraws the last verdict, and fetches the result that this review builds on."""

import shutil

from checkout import disarm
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
    disarm()
    if not signing_key():
        annotate("notice", "There is no signing-key, so every push is reviewed whole.")
    elif len(signing_key()) < SHORTEST_KEY:
        raise CannotStart(f"signing-key needs {SHORTEST_KEY} characters. Make one: openssl rand -hex 32")
    elif earlier := unseal(job, sealed):
        job.earlier.write_bytes(earlier)
    elif sealed:
        annotate("warning", "The earlier result has no valid signature, so the whole change is reviewed.")
    return 0
