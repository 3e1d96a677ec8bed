"""A project with a branch to review, and a simulated model that finds the faults which it is shown."""

import json
import re

from tests.doubles.messages_api import result, tool

SHIP = "def free(subtotal):\n    return subtotal >= 50\n"
FAULTY = SHIP.replace(">=", ">")
TAX = "def tax(amount):\n    cents = amount * 8\n    return round(cents) / 100\n"
EXPERIMENT = {
    "command": "python3 -B test_free.py",
    "files": {"test_free.py": "import ship\nassert ship.free(50)\n"},
    "control": {"edits": [{"path": "ship.py", "old": "> 50", "new": ">= 50"}]},
}
# By its line at fault: a report's title, its file, and the experiment that shows it.
FAULTS = {
    "return subtotal > 50": ("An order of 50 pays for shipping", "ship.py", EXPERIMENT),
    "return round(cents) / 100": ("Tax is rounded to even", "tax.py", None),
}


def is_reviewer(request):
    return "Your dimension" in request.prompt


class Shop:
    def __init__(self, flow, files=None):
        self.flow, self.severity, self.wording, self.faults = flow, "P1", "", dict(FAULTS)
        flow.repo({"ship.py": SHIP, "CHANGELOG.md": "# Changes\n", **(files or {})})
        flow.git("switch", "-qc", "work")
        flow.api.reply = self.reply
        self.saved = flow.workspace.parent / "earlier.json"

    def commit(self, files):
        for name, text in files.items():
            self.flow.write(name, text)
        self.flow.git("add", "-A")
        self.flow.git("commit", "-qm", "More")

    def commit_to_base(self, files):
        self.flow.git("switch", "-q", "main")
        self.commit(files)
        self.flow.git("switch", "-q", "work")

    def review(self, *pairs, flags=(), dimensions=("correctness",)):
        """Each review but the first is given the result of the one before."""
        since = [f"since=@{self.saved}"] if self.saved.exists() else []
        given = ["base=main", *(f"dimensions={name}" for name in dimensions), *since, *pairs]
        before = len(self.flow.api.requests)
        out = self.flow.cli(
            "flowrun:review", "--read-only", *flags, *(word for one in given for word in ("-a", one))
        )
        self.requests = self.flow.api.requests[before:]
        self.shown = "\n".join(one.prompt for one in self.requests if is_reviewer(one))
        self.saved.write_text(json.dumps(out.result))
        self.findings = {one["path"]: one for one in out.result["findings"]}
        self.states = {path: one["state"] for path, one in self.findings.items()}
        return out

    def reports(self, *findings):
        """From now on reviewers report just these, and skeptics work as before."""
        answer = result({"findings": list(findings)})
        self.flow.api.reply = lambda request: answer if is_reviewer(request) else self.reply(request)

    def line_of(self, code, path):
        path = self.flow.workspace / path
        lines = path.read_text().splitlines() if path.exists() else []
        return next((number for number, line in enumerate(lines, 1) if code in line), None)

    def reply(self, request):
        prompt = request.prompt
        if is_reviewer(request):
            added = [code for code in self.faults if re.search(rf"^\+.*{re.escape(code)}", prompt, re.M)]
            return result({"findings": [self.report(code) for code in added]})
        claim = prompt[prompt.index("The claim") :]
        path = re.search(r'"path": "(.*)"', claim)[1]
        real = [
            code for code, (title, *_) in self.faults.items() if title in claim and self.line_of(code, path)
        ]
        outcome = "confirmed" if real else "rejected"
        if "Your angle" not in prompt:
            upheld = {"upheld": [1]} if "# Experiment 1" in prompt else {}
            return result({"reason": "It shows.", "outcome": outcome, **upheld})
        if request.turn == 0:
            return tool("Bash", command=f"cat {path}")
        vote = {"outcome": outcome, "reason": "Seen.", "severity": self.severity, "taste": False}
        if '"other"' in json.dumps(request.body["tools"]):
            vote["other"] = any(self.faults[code][0] not in prompt.removesuffix(claim) for code in real)
        tried = self.faults[real[0]][2] if real else None
        return result({**vote, "evidence": [{"ref": "t1"}], "experiment": tried})

    def report(self, code):
        title, path, _ = self.faults[code]
        words = {"title": title + self.wording, "description": "Wrong.", "rationale": "Read."}
        place = {"path": path, "line": self.line_of(code, path) or 1, "code": code}
        return {**words, **place, "category": "logic", "severity": self.severity}
