"""Posts the review, and gives the job its exit code. What GitHub refuses never changes that code."""

import json
from typing import Any

from inline import post_inline
from job import Job, annotate, append
from rest import ApiError
from seal import seal, signing_key
from summary import Summary, is_latest, no_verdict, under_way

# The runner drops a summary of more than 1 MiB.
_LONGEST_JOB_SUMMARY = 1_000_000
_TOO_LARGE = "This result is too large to keep here, so the next push will review these changes again."


def finish(job: Job) -> int:
    ending = json.loads(job.ending.read_bytes()) if job.ending.exists() else None
    if ending:
        # A run that ends with no result does not name its commit.
        link = f"[The job]({job.url}) has the whole report on commit {job.commit}."
        text, result = f"{ending['review']['body']}\n\n{link}", ending["result"]
        report = (job.reports / "report.md").read_bytes()
        append("GITHUB_STEP_SUMMARY", report.decode() if len(report) < _LONGEST_JOB_SUMMARY else text)
    else:
        text, result = no_verdict(job, "could not start, or was stopped"), None
        append("GITHUB_STEP_SUMMARY", text)
    try:
        _post(job, text, result, ending["review"]["comments"] if result and ending else [])
    except ApiError as error:
        advice = " The job needs `pull-requests: write`, which a fork's pull_request run cannot have."
        annotate(
            "warning", f"The review is only in the job's summary. {error}{advice * (error.status == 403)}"
        )
    code: int = ending["code"] if ending else 1
    if code:
        annotate("error", f"The review did not pass (exit code {code}). The job's summary says why.")
    return code


def _post(job: Job, text: str, result: dict[str, Any] | None, comments: list[dict[str, Any]]) -> None:
    summary, refused = Summary(job), []
    if not is_latest(job):
        # A newer job's word stands. If that job has yet to begin, it can build on this result.
        if summary.text != under_way(job):
            return
        text = no_verdict(job, "is out of date, since the pull request has changed")
    elif result:
        try:
            refused = post_inline(job, comments, result)
        except ApiError as error:
            annotate("warning", f"Not all inline comments are up to date. {error}")
    sealed = summary.sealed
    if result and signing_key():
        choices = (seal(job, one) for one in (result, _essentials(result)))
        if fitting := next((one for one in choices if summary.fits(text, one)), None):
            sealed = fitting
        else:
            text += f"\n\n{_TOO_LARGE}"
    for comment in refused:
        if summary.fits(longer := f"{text}\n\n---\n\n{comment['body']}", sealed):
            text = longer
    summary.write(text, sealed if summary.fits(text, sealed) else "")


def _essentials(result: dict[str, Any]) -> dict[str, Any]:
    """Without the votes, and without the findings that no later review carries on."""
    live = result.get("covered", {}).get("places", {})
    findings = [{**finding, "votes": []} for finding in result["findings"] if finding["id"] in live]
    return {**result, "summary": "", "findings": findings}
