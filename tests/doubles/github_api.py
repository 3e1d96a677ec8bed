"""GitHub's REST API for one pull request, on loopback. Each rule names its source.

A path is a page of docs.github.com. Where those pages only say that a request can fail with 422, the
source is an issue on GitHub that quotes the refusal. Nothing here was observed on GitHub itself.
"""

import itertools
import json
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

REPOSITORY, BOT = "octo/app", "github-actions[bot]"
TOKEN, READ_ONLY_TOKEN = "dummy-token-that-writes", "dummy-token-that-reads"


class Refused(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


class GitHubApi:
    """`origin` is the bare repository, in which the pull request goes from the branch `topic` to `main`."""

    def __init__(self, origin):
        self.origin = origin
        self.number, self.base = 7, "main"
        self.comments, self.inline, self.reviews = [], [], []
        self.large_files = set()
        """Those whose diff GitHub does not show."""
        self.faults = []
        """Each is a method and a refusal, for the next request of that method."""
        self.refused = []
        self._ids = itertools.count(1)

    def __enter__(self):
        api = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                data = self.rfile.read(int(self.headers.get("content-length", 0)))
                try:
                    status, (value, headers) = 200, api._handle(self.command, self.path, self.headers, data)
                except Refused as refusal:
                    api.refused.append((refusal.status, refusal.message))
                    status, value, headers = refusal.status, {"message": refusal.message}, refusal.headers
                self.send_response(status)
                for name, text in headers.items():
                    self.send_header(name, text)
                self.end_headers()
                self.wfile.write(json.dumps(value).encode())

            do_GET = do_POST = do_PATCH = answer

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def git(self, *args):
        return subprocess.check_output(["git", "-C", self.origin, *args], text=True)

    @property
    def head(self):
        return self.git("rev-parse", "topic").strip()

    def add(self, comments, login, body, **more):
        comments.append({"id": next(self._ids), "user": {"login": login}, "body": body, **more})
        return comments[-1]

    def _handle(self, method, target, headers, data):
        body = self._admit(method, headers, data)
        url = urlsplit(target)
        path = url.path.removeprefix(f"/repos/{REPOSITORY}/").split("/")
        match (
            method,
            *["N" if part == str(self.number) and index == 1 else part for index, part in enumerate(path)],
        ):
            case "GET", "pulls", "N":
                return {"head": {"sha": self.head}, "base": {"ref": self.base}}, {}
            case "GET", "issues" | "pulls" as kind, "N", "comments":
                return self._page(self.comments if kind == "issues" else self.inline, url)
            case "POST", "issues", "N", "comments":
                return self.add(self.comments, BOT, _text(body)), {}
            case "PATCH", "issues" | "pulls" as kind, "comments", number:
                for comment in self.comments if kind == "issues" else self.inline:
                    if str(comment["id"]) == number:
                        comment["body"] = _text(body)
                        return comment, {}
            case "POST", "pulls", "N", "reviews":
                return self._review(body), {}
        raise Refused(404, "Not Found")

    def _admit(self, method, headers, data):
        # /rest/using-the-rest-api/troubleshooting-the-rest-api, under the heading that each comment gives.
        if not headers.get("user-agent"):  # User agent required
            raise Refused(403, "Please make sure your request has a User-Agent header")
        if headers.get("x-github-api-version", "2022-11-28") != "2022-11-28":  # Not a supported version
            raise Refused(400, "Unsupported 'X-GitHub-Api-Version' specified")
        token = headers.get("authorization", "").removeprefix("Bearer ")
        if token not in (TOKEN, READ_ONLY_TOKEN):  # 404 Not Found for an existing resource
            raise Refused(404, "Not Found")
        if self.faults and self.faults[0][0] == method:  # Rate limit errors; Timeouts
            raise self.faults.pop(0)[1]
        if method == "GET":
            return None
        # Resource not accessible. That a fork's pull_request run has such a token is in
        # /actions/reference/security/securely-using-pull_request_target.
        if token == READ_ONLY_TOKEN:
            raise Refused(403, "Resource not accessible by integration")
        try:
            body = json.loads(data)
        except ValueError:  # Problems parsing JSON
            raise Refused(400, "Problems parsing JSON") from None
        if not isinstance(body, dict):  # Body should be a JSON object
            raise Refused(400, "Body should be a JSON object")
        return body

    def _page(self, items, url):
        # /rest/using-the-rest-api/using-pagination-in-the-rest-api: 30 a page, and a link to the next.
        # /rest/pulls/reviews: per_page is at most 100.
        query = {name: int(value) for name, [value] in parse_qs(url.query).items()}
        size, page = min(query.get("per_page", 30), 100), query.get("page", 1)
        pages = {"prev": page - 1} if page > 1 else {}
        pages |= {"next": page + 1} if items[page * size :] else {}
        links = [
            f'<{self.url}{url.path}?per_page={size}&page={to}>; rel="{rel}"' for rel, to in pages.items()
        ]
        return items[(page - 1) * size : page * size], {"link": ", ".join(links)} if links else {}

    def _review(self, review):
        # /rest/pulls/reviews, "Create a review for a pull request": the events, and the required body.
        if review.get("event") not in ("APPROVE", "REQUEST_CHANGES", "COMMENT"):
            raise Refused(422, "With no event the review would stay pending, and nobody would see it")
        _text(review)
        # The same page: commit_id defaults to the latest commit of the pull request.
        commit = review.get("commit_id", self.head)
        # That it refuses any other commit is assumed.
        if commit not in self.git("rev-list", f"{self.base}..topic").split():
            raise Refused(422, "commit_id is not part of the pull request")
        # One comment outside the diff refuses them all: imbue-ai/vet#49.
        for comment in review.get("comments", ()):
            _text(comment)
            # parkerbxyz/suggest-changes#64 and The-PR-Agent/pr-agent#592.
            if comment.get("side") != "RIGHT" or (comment["path"], comment["line"]) not in self._diff(commit):
                raise Refused(422, "Pull request review thread line must be part of the diff")
        self.reviews.append(review)
        for comment in review.get("comments", ()):
            self.add(self.inline, BOT, **comment)
        return {"id": next(self._ids)}

    def _diff(self, commit):
        """Each line that it shows on the right."""
        path, line = None, None
        for row in self.git("-c", "core.quotePath=false", "diff", "-M", f"{self.base}...{commit}").split(
            "\n"
        ):
            if row.startswith("diff --git "):
                line = None
            elif line is None and row.startswith("+++ "):
                path = row[6:].rstrip("\t")
            elif hunk := re.match(r"@@ \S+ \+(\d+)", row):
                line = int(hunk[1])
            elif line is not None and row.startswith(("+", " ")) and path not in self.large_files:
                yield path, line
                line += 1


def _text(fields):
    # The troubleshooting page, "Invalid request": a required parameter is missing or has the wrong type.
    if not isinstance(body := fields.get("body"), str) or not body.strip():
        raise Refused(422, 'Invalid request. "body" wasn\'t supplied.')
    # danger/danger#424 and docker/scout-action#66.
    if len(body) > 65_536:
        raise Refused(422, "Body is too long (maximum is 65536 characters)")
    return body
