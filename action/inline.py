"""One comment for each finding, on its line, which is kept up to date and never repeated."""

import re
from typing import Any

import rest
from job import Job

_REPORTED = re.compile(r"<!-- flowrun finding (\w+) -->\s*(.*)", re.DOTALL)
# A closed finding's comment says so, and keeps what it said in a fold.
_CLOSED = re.compile(
    r"\*\*([\w ]+)\*\* as of commit \w+\.\s*<details>.*?</summary>\s*(.*)\n\n</details>", re.DOTALL
)
_GONE = "No longer reported"


def post_inline(job: Job, comments: list[dict[str, Any]], result: dict[str, Any]) -> list[dict[str, Any]]:
    """Gives the comments that GitHub has no line for."""
    # With the job's name, so that two gates on one pull request leave each other's comments alone.
    start = f"<!-- flowrun finding {job.name} "
    form = re.compile(rf"{re.escape(start)}(\w+) -->\s*(.*)", re.DOTALL)
    wanted = {
        found[1]: comment | {"body": f"{start}{found[1]} -->\n\n{found[2]}"}
        for comment in comments
        if (found := _REPORTED.match(comment["body"]))
    }
    for comment in list(rest.own_comments(f"pulls/{job.number}/comments")):
        if found := form.match(comment["body"]):
            # Its severity, its experiment and the line that dismisses it may all have changed.
            if current := wanted.pop(found[1], None):
                body = current["body"]
            else:
                body = f"{start}{found[1]} -->\n\n{_marked(job, found[2], _closed_as(found[1], result))}"
            if body != comment["body"]:
                rest.call("PATCH", f"pulls/comments/{comment['id']}", {"body": body})
    return _post(job, list(wanted.values()))


def _closed_as(name: str, result: dict[str, Any]) -> str | None:
    """Empty if the finding stands, and None if the result cannot tell."""
    for finding in result["findings"]:
        if finding["id"] == name and finding["outcome"] != "rejected":
            state: str = finding["state"]
            return state.capitalize() if state in ("fixed", "dismissed") else ""
    return _GONE if result.get("covered", {}).get("complete", True) else None


def _marked(job: Job, text: str, word: str | None) -> str:
    was, said = closed.groups() if (closed := _CLOSED.fullmatch(text)) else ("", text)
    # Later results leave out what was fixed.
    if word in (None, was) or (word == _GONE and was):
        return text
    fold = f"<details><summary>What was reported</summary>\n\n{said}\n\n</details>"
    return f"**{word}** as of commit {job.commit}.\n\n{fold}" if word else said


def _post(job: Job, comments: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if not comments:
        return []
    body = f"flowrun's findings in commit {job.commit}. Its summary has the verdict."
    review = {"commit_id": job.commit, "event": "COMMENT", "body": body, "comments": comments}
    try:
        rest.call("POST", f"pulls/{job.number}/reviews", review)
    except rest.ApiError as error:
        if error.status != 422:
            raise
        # GitHub's diff is not always git's, and it does not say which comment it has no line for.
        half = len(comments) // 2
        return _post(job, comments[:half]) + _post(job, comments[half:]) if half else comments
    return []
