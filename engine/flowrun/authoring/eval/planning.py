"""Makes an evaluation, or removes one. All that can be wrong with it shows here, before anything is spent."""

import hashlib
import json
import secrets
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flowrun.authoring.eval.hiding import copy_workspace, links_out, sealed, telling_paths
from flowrun.authoring.eval.store import EvalPlan, EvalSetUp, Evaluation
from flowrun.authoring.eval.suite import KnownClaim, find_suite, read_suite
from flowrun.core.disk import remove_tree
from flowrun.core.errors import UsageError
from flowrun.core.folders import bundled, state_home
from flowrun.core.text import read_text, shorten
from flowrun.definitions.settings import Settings, load_settings
from flowrun.definitions.workflows.catalog import find_workflow
from flowrun.run.hooks import Hooks
from flowrun.run.launch import check_models
from flowrun.run.removal import remove_run
from flowrun.script.args import build_args
from flowrun.script.loader import Workflow, load


@dataclass(frozen=True, kw_only=True)
class WantedSetUp:
    name: str
    workflow: str | None
    """None for the bundled verify.js."""
    pairs: Sequence[str]
    flags: Mapping[str, Any]
    own_models: Sequence[str]
    """Those of the flags' models that it names itself."""


async def plan_evaluation(suite_name: str, wanted: Sequence[WantedSetUp]) -> Evaluation:
    """Raises UsageError, and then leaves nothing behind."""
    suite = find_suite(suite_name)
    claims = read_suite(suite)
    names = [one.name for one in wanted]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f'--setup "{twice}" is given twice')
    hidden = await telling_paths(suite)
    setups = [_setup(one, claims, hidden) for one in wanted]
    # A folder's own name could tell what is claimed of it.
    copies = {one.workspace: secrets.token_hex(6) for one in claims}
    evaluation = Evaluation.create(state_home())
    with ExitStack() as undo:
        undo.callback(_remove_folders, evaluation)
        left_out: list[Path] = []
        links: list[Path] = []
        for source, name in copies.items():
            left_out += await copy_workspace(Path(source), evaluation.copies / name, suite, claims)
            links += links_out(Path(source), evaluation.copies / name)
        others = sorted({str(path) for path in left_out if path.resolve() != suite.resolve()})
        notes = [f"Hidden from agents, as they may tell the truth: {', '.join(others)}"] * bool(others)
        if links:
            named = shorten(", ".join(sorted(map(str, links))), 1000)
            notes.append(f"These links lead out of the agents' copy, which lacks what is there: {named}")
        plan = EvalPlan(
            suite=str(suite),
            folder=str(Path.cwd()),
            simulated=setups[0].settings["dry_run"],
            claims=claims,
            setups=setups,
            copies=copies,
            notes=notes,
        )
        evaluation.save(plan)
        undo.pop_all()
    return evaluation


def _setup(wanted: WantedSetUp, claims: Sequence[KnownClaim], hidden: Sequence[Path]) -> EvalSetUp:
    here = Path.cwd()
    try:
        settings = sealed(load_settings(here, wanted.flags), hidden)
        check_models(settings, Hooks(), {})
        _check_own_models(wanted.own_models, settings)
        workflow = load(
            find_workflow(wanted.workflow, here, no_project=settings.no_project)
            if wanted.workflow
            else bundled("workflows") / "verify.js"
        )
        setup = EvalSetUp(
            name=wanted.name,
            workflow=str(workflow.path),
            digest=digest_of_files(workflow),
            pairs=[_with_file_read(pair, workflow) for pair in wanted.pairs],
            settings=settings.model_dump(mode="json"),
        )
        for one in claims:
            args_for(workflow, setup, one.claim)
    except UsageError as error:
        raise UsageError(f'set-up "{wanted.name}": {error}') from None
    return setup


def _check_own_models(own: Sequence[str], settings: Settings) -> None:
    """One model's figures must never be shown under the name of another."""
    is_own = any(one.partition("=")[0].strip().lower() == "all" for text in own for one in text.split(","))
    if own and "all" in settings.aliases and not is_own:
        raise UsageError(
            f"all={settings.aliases['all']} holds for every set-up, and overrules this one's --model. "
            f"Write --model all={own[-1].rpartition('=')[2]}, or give all= only to the set-ups that need it"
        )


def _with_file_read(pair: str, workflow: Workflow) -> str:
    """`-a KEY=@FILE` is read once, so that every claim gets the same, wherever a resume is given."""
    key, _, value = pair.partition("=")
    if value.startswith("@") and _properties(workflow).get(key, {}).get("type") == "object":
        return f"{key}={read_text(Path(value[1:]).expanduser())}"
    return pair


def _properties(workflow: Workflow) -> dict[str, Any]:
    given = (workflow.meta.args or {}).get("properties")
    return (
        {name: one for name, one in given.items() if isinstance(one, dict)} if isinstance(given, dict) else {}
    )


def args_for(workflow: Workflow, setup: EvalSetUp, claim: str) -> Any:
    """The claim is the workflow's TEXT. Raises UsageError."""
    match _properties(workflow).get("claims"):
        # verify.js and its copies could take a text for a file's name, or for a list of claims with checks.
        case {"items": {"type": ["string", "object"]}}:
            given = {"claims": [{"claim": claim}]}
            args = build_args(workflow, text=(), json_args=json.dumps(given), pairs=setup.pairs)
            if args["claims"] != given["claims"]:
                raise UsageError("-a claims: the claims come from the suite. Leave it out")
            return args
    return build_args(workflow, text=[claim], json_args=None, pairs=setup.pairs)


def digest_of_files(workflow: Workflow) -> str:
    texts = [module.source.text for module in workflow.modules.values()]
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


async def remove_evaluation(evaluation: Evaluation, *, force: bool, warn: Callable[[str], None]) -> None:
    with evaluation.owned():
        for _, files in evaluation.runs():
            if files.record.exists():
                await remove_run(files, force=force, warn=warn)
        _remove_folders(evaluation)


def _remove_folders(evaluation: Evaluation) -> None:
    remove_tree(evaluation.folder)
    remove_tree(evaluation.private)
