"""Which of a command's changes may land when others may not. No half of a change may lose anything."""

import hashlib
import os
from typing import BinaryIO

from flowrun.core.disk import open_checked
from flowrun.environment.changes.review import JudgedChange
from flowrun.policy.grants import COMMIT, WRITE, Grant
from flowrun.policy.policy import Policy
from flowrun.sandbox.copies import open_copied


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
    if all_or_nothing and COMMIT not in granted:
        all_or_nothing = not _only_records(files)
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


def _only_records(files: list[JudgedChange]) -> bool:
    """Whether git only recorded what the command wrote, as `git add` and `git commit` do.

    Then the files make sense without git's part. Not so if it put work aside, or brought other versions out.
    """
    states = [change.git for change in files if change.git]
    if any(state.is_stash or state.inside == "HEAD" for state in states):
        return False
    added = {"".join(state.inside.split("/")[1:]) for state in states if state.is_object}
    replaced = (change for change in files if change.existed and not change.git and not change.minor)
    try:
        return all(
            change.entry.source
            and added & _blob_ids(open_copied(change.entry))
            and not added & _blob_ids(open_checked(change.path))
            for change in replaced
        )
    except OSError:
        return False


def _blob_ids(file: BinaryIO) -> set[str]:
    """In each of git's two formats."""
    with file:
        header = b"blob %d\0" % os.fstat(file.fileno()).st_size
        digests = [hashlib.new(name, header, usedforsecurity=False) for name in ("sha1", "sha256")]
        for block in iter(lambda: file.read(1 << 20), b""):
            for digest in digests:
                digest.update(block)
    return {digest.hexdigest() for digest in digests}
