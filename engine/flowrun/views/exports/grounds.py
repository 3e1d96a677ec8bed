"""What the findings rest on, as the folded part of the Markdown report. It takes what room is left."""

from collections.abc import Iterator

from flowrun.core.text import clip, count, printable, shorten
from flowrun.record.state import RunState
from flowrun.views.backing import as_text
from flowrun.views.citations import Citation
from flowrun.views.experiments import RecordedExperiment
from flowrun.views.exports.escaping import code, code_block, text
from flowrun.views.terminal import inert
from flowrun.views.verdicts import OUTCOMES, Finding, Remark, Verdicts

_LONGEST_TEXT = 3000


class Room:
    def __init__(self, characters: int) -> None:
        self._left = characters
        self.is_short = False
        """Whether a first choice did not fit."""

    def take(self, *choices: str) -> str:
        """The first that fits, or nothing."""
        for block in filter(None, choices):
            if (size := len(inert(block)) + 2) <= self._left:
                self._left -= size
                return block
            self.is_short = True
        return ""


def grounds(verdicts: Verdicts, state: RunState, characters: int) -> Iterator[str]:
    run, room = state.created.id, Room(characters)
    findings = [finding for outcome in OUTCOMES for finding in verdicts.of(outcome)]
    faults = verdicts.are_faults(state.verdict.outcome if state.verdict else None)
    bad_news = "confirmed" if faults else "rejected"

    def experiments(*, pressing: bool) -> list[str]:
        return [
            room.take(*(f"{_title(finding)}\n\n{one}" for one in experiment_choices(experiment, run)))
            for finding in findings
            if (experiment := finding.experiment) and (finding.outcome == bad_news) == pressing
        ]

    first = experiments(pressing=True)
    votes = [room.take(block) for finding in findings if (block := _votes(finding))]
    if shown := first + experiments(pressing=False):
        yield from ("### Experiments", *filter(None, shown))
        if missing := shown.count(""):
            yield f"There is no room for {count(missing, 'more experiment')}. See `flowrun report {run}`."
    if votes:
        yield from ("<details><summary>Votes and evidence</summary>", *filter(None, votes))
        if missing := votes.count(""):
            yield f"The votes on {missing:,} more do not fit here. See `flowrun report {run}`."
        yield "</details>"


def _title(finding: Finding) -> str:
    return f"**{finding.outcome.capitalize()}:** {text(finding.title)}"


def experiment_choices(experiment: RecordedExperiment, run: str) -> list[str]:
    """With the script that repeats it, and without."""
    return [_experiment(experiment, run, script=script) for script in (True, False)]


def _experiment(experiment: RecordedExperiment, run: str, *, script: bool) -> str:
    blocks = [
        text(f"Experiment #{experiment.call}: {experiment.outcome}. {experiment.reason}"),
        "<details><summary>The command, its files, the control and the outputs</summary>",
        "Command" + (f", in {code(experiment.cwd)}:" if experiment.cwd else ":"),
        _clipped(experiment.command, "sh"),
    ]
    for path, content in experiment.files.items():
        blocks += [f"File {code(path)}:", _clipped(content)]
    blocks += [text(f"Control: {experiment.control}")]
    blocks += [_clipped(experiment.diff, "diff")] if experiment.diff else []
    for arm in experiment.arms:
        blocks += [f"{arm.title}: **{arm.ending}**", _clipped(arm.output or "(no output)")]
    if whole := experiment.reproduce.rstrip("\n"):
        # A script that was cut or escaped would do something else, so it is given exactly or not at all.
        if script and inert(printable(whole)) == whole:
            blocks += ["To reproduce it with no flowrun:", code_block(whole, "bash")]
        else:
            blocks += [
                f"For the script that reproduces it, see `flowrun show {run} {experiment.call} --json`."
            ]
    return "\n\n".join([*blocks, "</details>"])


def _clipped(content: str, language: str = "") -> str:
    return code_block(clip(content.rstrip("\n"), _LONGEST_TEXT), language)


def _votes(finding: Finding) -> str:
    items = [f"- {text(finding.reason)}"] if finding.reason else []
    items += _items(finding.remarks, [], "")
    items += [f"- {text(f'{key}: {as_text(value)}')}" for key, value in finding.rest.items()]
    items += cited(finding.evidence)
    for vote in finding.votes:
        items.append(f"- {text(f'{vote.who}: {vote.outcome}. {vote.reason}')}".rstrip())
        items += _items(vote.remarks, vote.evidence, "  ")
    return f"{_title(finding)}\n\n" + "\n".join(items) if items else ""


def _items(remarks: list[Remark], evidence: list[Citation], indent: str) -> Iterator[str]:
    for remark in remarks:
        yield f"{indent}- {text(f'{remark.title}: {remark.text}')}"
    yield from cited(evidence, indent)


def cited(evidence: list[Citation], indent: str = "") -> Iterator[str]:
    for citation in evidence:
        parts = [code(shorten(part, 300)) for part in (citation.source, citation.quote) if part]
        parts += [f"**{citation.caveat}**"] if citation.caveat else []
        yield " ".join((f"{indent}-", "checked:" if citation.checked else "**not checked:**", *parts))
        for title, rows in citation.briefly():
            yield f"{indent}  - {title}:"
            yield from (f"{indent}    {row}" for row in code_block(rows).split("\n"))
