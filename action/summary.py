"""The one comment that sums the review up. Its first line, which is not shown, holds the sealed result."""

import re

import rest
from job import Job

LONGEST = 65_536


class Summary:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._id: int | None = None
        self.sealed = self.text = ""
        # Only at the very start, since the text below may quote anything.
        form = re.compile(
            rf"<!-- flowrun summary {re.escape(job.name)} ([A-Za-z0-9+/=:]*) -->\s*(.*)", re.DOTALL
        )
        for comment in rest.own_comments(f"issues/{job.number}/comments"):
            if found := form.match(comment["body"]):
                self._id, self.sealed, self.text = comment["id"], found[1], found[2]

    def fits(self, text: str, sealed: str) -> bool:
        return len(self._body(text, sealed)) <= LONGEST

    def write(self, text: str, sealed: str) -> None:
        body = {"body": self._body(text, sealed)}
        if self._id is None:
            self._id = rest.call("POST", f"issues/{self._job.number}/comments", body)["id"]
        else:
            rest.call("PATCH", f"issues/comments/{self._id}", body)

    def _body(self, text: str, sealed: str) -> str:
        return f"<!-- flowrun summary {self._job.name} {sealed} -->\n\n{text}"


def is_latest(job: Job) -> bool:
    """False after a newer push or a change of base, as when an old job is run again."""
    pull = rest.call("GET", f"pulls/{job.number}")
    return bool(pull["head"]["sha"] == job.commit and pull["base"]["ref"] == job.base_branch)


def no_verdict(job: Job, why: str) -> str:
    return f"## review: no verdict\n\nThe review of commit {job.commit} {why}. See [the job]({job.url})."


def under_way(job: Job) -> str:
    return no_verdict(job, "has begun, and has not ended")
