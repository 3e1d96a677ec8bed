"""Which of a command's changes may land when others may not. No half of a change may lose anything."""

from flowrun.environment.changes.review import JudgedChange
from flowrun.policy.grants import WRITE, Grant
from flowrun.policy.policy import Policy


def select(
    policy: Policy, changes: list[JudgedChange], since: int, *, moved_out: bool
) -> tuple[list[JudgedChange], list[JudgedChange]]:
    """The changes that land, and the others. `since` is when the last command began.

    `moved_out`: what it deleted may have gone to a folder that never lands.
    """
    granted = {
        grant
        for grant in {change.need for change in changes}
        if isinstance(grant, Grant) and policy.decide(grant) == "allow"
    }
    shares_temp = policy.decide(WRITE) != "deny" or policy.writes_for_real

    def is_allowed(change: JudgedChange) -> bool:
        return (shares_temp and change.need == WRITE) if change.is_temp else change.need in granted

    withheld = [change for change in changes if not change.minor and not is_allowed(change)]
    blocked = {change.whole.path for change in withheld}
    files = [change for change in changes if not change.entry.is_folder]
    changes_git = any(change.git and change.git.holds_work and not change.git.is_scratch for change in files)
    # Half of `git stash` would undo the user's work and keep it nowhere, and a commit would hold
    # the very change that was refused.
    all_or_nothing = any(change.git.holds_work if change.git else changes_git for change in withheld)
    # Half of `mv` would lose the file, even where its new place is an ignored one.
    written = (change for change in files if change.since == since and change.entry.source)
    keeps_deleted = moved_out or withheld or any(one.is_users and not is_allowed(one) for one in written)

    def lands(change: JudgedChange) -> bool:
        if change.is_temp or not is_allowed(change):
            return is_allowed(change)
        if all_or_nothing or change.whole.path in blocked or (change.git and not changes_git):
            return False
        if change.entry.source is None:
            return not keeps_deleted
        # A new folder comes with those of its files that land.
        return not (withheld and change.entry.is_folder and not change.existed)

    allowed: list[JudgedChange] = []
    others: list[JudgedChange] = []
    for change in changes:
        (allowed if lands(change) else others).append(change)
    return allowed, others
