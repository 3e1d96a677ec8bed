"""Runs every check on a workflow and on the files that it imports."""

from collections.abc import Iterator
from pathlib import Path

from flowrun.authoring.check.awaits import check_awaits
from flowrun.authoring.check.calls import CallChecks
from flowrun.authoring.check.findings import Diagnostic, Report
from flowrun.authoring.check.names import check_names, known_globals, severity_at
from flowrun.authoring.check.portable import check_portable
from flowrun.authoring.check.rehearsal import Rehearsal
from flowrun.core.errors import CallRejected, UsageError
from flowrun.definitions.plugins import plugin_of
from flowrun.definitions.workflows.callers import Callers
from flowrun.definitions.workflows.meta import meta_node
from flowrun.definitions.workflows.scopes import Scopes, arguments_of
from flowrun.definitions.workflows.syntax import LoadError, Place, Source, shown_path
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.script.loader import Workflow, is_bundled, load


def check(
    path: Path, rehearsal: Rehearsal, *, portable: bool = False, callers: tuple[Path, ...] = ()
) -> Report:
    try:
        workflow = load(path)
    except LoadError as error:
        return Report(path, loaded=False, findings=[Diagnostic(error.place, "error", error.problem)])
    except UsageError as error:
        start = Place(Source(path, ""), 0)
        return Report(path, loaded=False, findings=[Diagnostic(start, "error", str(error))])
    report = Report(workflow.path)
    files = [Scopes(source) for source in _sources(workflow)]
    known = known_globals(files)
    for scopes in files:
        if scopes.source.root.has_error:
            message = "this file loads, but is written in a way that cannot be checked further"
            report.findings.append(Diagnostic(Place(scopes.source, 0), "warning", message))
            report.writer = report.writer or Place(scopes.source, 0)
            continue
        report.findings += [*check_names(scopes, known), *check_awaits(scopes)]
        CallChecks(scopes=scopes, workflow=workflow, rehearsal=rehearsal, report=report).check()
        _check_children(scopes, rehearsal, report, (*callers, report.path))
    report.findings += _check_meta(workflow, rehearsal)
    if not callers:
        report.hint, start = _hint(workflow, rehearsal), Place(workflow.main, 0)
        report.findings += [Diagnostic(start, "warning", text) for text in rehearsal.new_warnings(workflow)]
    if portable:
        report.findings += check_portable(files[0])
    order = [scopes.source for scopes in files]
    report.findings = sorted(
        dict.fromkeys(report.findings), key=lambda one: (order.index(one.place.source), one.place.offset)
    )
    report.grants = _fewest(report.grants)
    return report


def _sources(workflow: Workflow) -> Iterator[Source]:
    yield workflow.main
    for module in list(workflow.modules.values())[1:]:
        if not module.is_data and not is_bundled(module.source.path):
            yield module.source


def _hint(workflow: Workflow, rehearsal: Rehearsal) -> list[str]:
    entries = rehearsal.catalog.entries() if plugin_of(workflow.path) else []
    names = (one.name for one in entries if one.path.resolve() == workflow.path and not one.shadowed)
    return Callers().hint(workflow.path, workflow.meta.name, run_as=next(names, shown_path(workflow.path)))


def _check_meta(workflow: Workflow, rehearsal: Rehearsal) -> Iterator[Diagnostic]:
    node = meta_node(workflow.main)
    if node and workflow.meta.args is not None:
        try:
            rehearsal.plan(workflow, "agent", {"schema": workflow.meta.args})
        except CallRejected as error:
            yield Diagnostic(workflow.main.place(node), "error", f"meta.args: {error}")


def _check_children(scopes: Scopes, rehearsal: Rehearsal, report: Report, callers: tuple[Path, ...]) -> None:
    """A child that the script names must exist and load, and its grants are needed too."""
    for target in (target for call in scopes.calls("workflow") for target in arguments_of(call)[:1]):
        value, place = scopes.value(target), scopes.source.place(target)
        name = value.get("scriptPath") or value.get("name") if isinstance(value, dict) else value
        if not isinstance(name, str):
            report.writer = report.writer or place
            continue
        try:
            path = rehearsal.catalog.find(name, base=rehearsal.workspace, near=report.path)
        except UsageError as error:
            # An agent may be about to write a script that is named by its path.
            severity = severity_at(target) if isinstance(value, str) else "warning"
            report.findings.append(Diagnostic(place, severity, str(error)))
            report.writer = report.writer or place
            continue
        if path not in callers:
            child = check(path, rehearsal, callers=callers)
            report.grants = child.grants | report.grants
            report.writer = report.writer or child.writer
            if not child.loaded:
                fault = child.findings[0]
                message = f'workflow "{name}" does not load: {fault.place}  {fault.message}'
                report.findings.append(Diagnostic(place, severity_at(target), message))


def _fewest(grants: dict[Grant, Place]) -> dict[Grant, Place]:
    """Leaves out what another grant gives. A named host stays, since only a name reaches a private one."""
    given = {WRITE} if COMMIT in grants else set()
    if Grant("mcp") in grants:
        given |= {grant for grant in grants if grant.kind == "mcp" and grant.target}
    return {grant: grants[grant] for grant in sorted(grants, key=str) if grant not in given}
