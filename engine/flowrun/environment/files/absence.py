"""A second look, in the real files, for what a search did not find."""

import os
from pathlib import PurePosixPath

from flowrun.environment.files.globbing import choices, matcher
from flowrun.environment.files.matching import file_filter, search
from flowrun.environment.files.tree import Tree
from flowrun.environment.searches import Query, Scope, Search
from flowrun.policy.visibility import within


def objection(tree: Tree, sought: Search, scope: Scope, place: str | None) -> str | None:
    """Why it is not absent from `place`, or else from the scope. Runs in a helper process."""
    start = place or scope.path
    if not os.path.exists(start):
        return None if place and sought.of != "text" else "that place does not exist"
    if sought.of == "text":
        return _text_objection(tree, sought.pattern, scope, place)
    if not os.path.isdir(start):
        return "you searched for names, not in that file"
    if place and scope.skips_ignored and not _reaches(tree, scope, place):
        return "your search skipped that path"
    wanted = matcher([f"/{one}{'**' * one.endswith('/')}" for one in choices(sought.pattern)])
    for path, _ in tree.walk(start):
        # From either folder, as `*.py` beside the path `src` reads as `src/*.py`.
        for base in {scope.path, start}:
            name = PurePosixPath(path).relative_to(base)
            names = [name, *name.parents[:-1]] if sought.of == "names" else [name]
            if any(wanted.fullmatch(str(one)) for one in names):
                return f"{path} matches it"
    return None


def _text_objection(tree: Tree, pattern: str, scope: Scope, place: str | None) -> str | None:
    if place and not _reaches(tree, scope, place):
        return "your search skipped that path"
    # A citation with a path speaks of all that is there, whatever the search left out.
    globs, file_type = ("", "") if place else (scope.globs, scope.file_type)
    multiline = "\n" in pattern or r"\n" in pattern
    query = Query(pattern, "files_with_matches", globs, file_type, multiline=multiline, limit=1)
    start = place or scope.path
    found = search(tree, start, os.path.isdir(start), query)
    if found.counts:
        return f"it is in {next(iter(found.counts))}"
    return "not all of that place can be searched" if found.skipped or not found.searched else None


def _reaches(tree: Tree, scope: Scope, place: str) -> bool:
    """Whether the search took in any file at `place`."""
    if place == scope.path:
        return True
    if scope.skips_ignored or os.path.isdir(place):
        files = (path for path, _ in tree.walk(scope.path if scope.skips_ignored else place))
    else:
        files = (path for path in [place])
    admits = file_filter(tree, scope.path, scope.globs, scope.file_type)
    return any(within(path, place) and admits(path) for path in files)
