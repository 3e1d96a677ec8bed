"""Which of a command's changes may land when others may not. No half of a change may lose anything."""

from flowrun.environment.changes.review import JudgedChange
from flowrun.policy.grants import WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.workspace.caches import is_cache


def select(
    policy: Policy, judged: list[JudgedChange], since: int, *, moved_out: bool
) -> tuple[list[JudgedChange], list[JudgedChange]]:
    """The changes that land, and the others. `since` is when the last command began.

    `moved_out`: what it deleted may have gone to a folder that never lands.
    """
    held = {
        grant
        for grant in {item.need for item in judged}
        if isinstance(grant, Grant) and policy.decide(grant) == "allow"
    }
    shares_temp = policy.decide(WRITE) != "deny" or policy.writes_for_real

    def is_allowed(item: JudgedChange) -> bool:
        return (shares_temp and item.need == WRITE) if item.is_temp else item.need in held

    withheld = [item for item in judged if not item.minor and not is_allowed(item)]
    blocked = {item.whole.path for item in withheld}
    files = [item for item in judged if not item.change.entry.is_folder]
    changes_git = any(item.git and item.git.holds_work and not item.git.is_scratch for item in files)
    # Half of `git stash` would undo the user's work and keep it nowhere, and a commit would hold
    # the very change that was refused.
    all_or_nothing = any(item.git.holds_work if item.git else changes_git for item in withheld)
    # Half of `mv` would lose the file, even where its new place is an ignored one.
    keeps_deleted = (
        moved_out
        or bool(withheld)
        or any(
            not (item.git or item.is_temp or is_allowed(item) or is_cache(item.path, policy.places.root))
            for item in files
            if item.change.since == since and item.change.entry.source
        )
    )

    def lands(item: JudgedChange) -> bool:
        change = item.change
        if item.is_temp or not is_allowed(item):
            return is_allowed(item)
        if all_or_nothing or item.whole.path in blocked or (item.git and not changes_git):
            return False
        if change.entry.source is None:
            return not keeps_deleted
        # A new folder comes with those of its files that land.
        return not (withheld and change.entry.is_folder and not change.existed)

    landing: list[JudgedChange] = []
    others: list[JudgedChange] = []
    for item in judged:
        (landing if lands(item) else others).append(item)
    return landing, others
