"""Which of a command's changes may land when others may not. No half of a change may lose anything."""

from flowrun.environment.changes.review import Step
from flowrun.environment.shell.spec import writes_for_real
from flowrun.policy.grants import WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.caches import is_cache


def sort_steps(
    policy: Policy, steps: list[Step], since: int, *, moved_out: bool
) -> tuple[list[Step], list[Step]]:
    """The steps that land, and the others. `since` is when the last command began.

    `moved_out`: what it deleted may have gone to a folder that never lands.
    """
    held = {
        grant
        for grant in {step.need for step in steps}
        if isinstance(grant, Grant) and policy.decide(grant) == "allow"
    }
    shares_temp = policy.decide(WRITE) != "deny" or writes_for_real(policy)

    def is_allowed(step: Step) -> bool:
        return (shares_temp and step.need == WRITE) if step.is_temp else step.need in held

    withheld = [step for step in steps if not step.minor and not is_allowed(step)]
    blocked = {step.whole.path for step in withheld}
    files = [step for step in steps if not step.change.entry.is_folder]
    changes_git = any(step.git and step.git.holds_work and not step.git.is_scratch for step in files)
    # Half of `git stash` would undo the user's work and keep it nowhere, and a commit would hold
    # the very change that was refused.
    all_or_nothing = any(step.git.holds_work if step.git else changes_git for step in withheld)
    # Half of `mv` would lose the file, even where its new place is an ignored one.
    keeps_deleted = (
        moved_out
        or bool(withheld)
        or any(
            not (step.git or step.is_temp or is_allowed(step) or is_cache(step.path, policy.places.root))
            for step in files
            if step.change.since == since and step.change.entry.source
        )
    )

    def lands(step: Step) -> bool:
        change = step.change
        if step.is_temp or not is_allowed(step):
            return is_allowed(step)
        if all_or_nothing or step.whole.path in blocked or (step.git and not changes_git):
            return False
        if change.entry.source is None:
            return not keeps_deleted
        # A new folder comes with those of its files that land.
        return not (withheld and change.entry.is_folder and not change.existed)

    landing: list[Step] = []
    others: list[Step] = []
    for step in steps:
        (landing if lands(step) else others).append(step)
    return landing, others
