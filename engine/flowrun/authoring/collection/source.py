"""Where a collection comes from, and getting its files."""

import os
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

from flowrun.core.errors import UsageError
from flowrun.workspace.git import GitError, commit_of, export, find_repository, git, split_paths

MOST_FILES = 50_000
MOST_BYTES = 500 << 20

_URL = re.compile(r"(https?|ssh|git|file)://|[\w.-]+@[\w.-]+:", re.IGNORECASE)
_GITHUB_PAGE = re.compile(
    r"https://(?:github\.com/([^/]+/[^/]+)/(?:tree|blob|raw)|raw\.githubusercontent\.com/([^/]+/[^/]+))"
    r"/(?:refs/(?:heads|tags)/)?([^/]+)/?([^?]*).*"
)
# What the user has set up to reach their own servers.
_TRANSPORT_VARIABLES = ("GIT_SSH", "GIT_SSL_", "GIT_ASKPASS", "GIT_TERMINAL_PROMPT")


@dataclass(frozen=True, slots=True)
class CollectionSource:
    location: str
    """A git URL, or the absolute path of a folder."""
    ref: str = ""
    folder: str = ""
    """Or one file."""

    @classmethod
    def parse(cls, text: str) -> "CollectionSource":
        """Reads LOCATION[#REF][:FOLDER], where a folder needs the # even with no ref."""
        if os.path.isfile(file := os.path.realpath(os.path.expanduser(text))):
            return cls(os.path.dirname(file), "", os.path.basename(file))
        location, _, rest = (text, "", "") if os.path.isdir(text) else text.strip().partition("#")
        ref, _, folder = rest.partition(":")
        if not rest and (page := _GITHUB_PAGE.fullmatch(location)):
            location, ref, folder = f"https://github.com/{page[1] or page[2]}", page[3], unquote(page[4])
        if not _URL.match(location):
            path = Path(os.path.expanduser(location))
            if not location or not os.path.isdir(path):
                raise UsageError(
                    f'"{location}" is neither a folder nor a git URL such as https://host/team/repo'
                )
            location = str(path.resolve())
        if not re.fullmatch(r"(\w[\w./@+-]*)?", ref):
            raise UsageError(f'"{ref}" is not the name of a branch, a tag or a commit')
        if ".." in Path(folder).parts:
            raise UsageError(f'the folder "{folder}" must be inside the source')
        return cls(location.rstrip("/") or "/", ref).within(folder)

    def within(self, folder: str) -> "CollectionSource":
        joined = Path(self.folder, folder.strip("/"))
        return replace(self, folder=str(joined) if joined.parts else "")

    @property
    def public_location(self) -> str:
        """Without the token that a URL may hold, which must be neither shown nor kept."""
        return re.sub(r"^(https?://)[^/]*@", r"\1", self.location, flags=re.IGNORECASE)

    def __str__(self) -> str:
        rest = f"{self.ref}:{self.folder}" if self.folder else self.ref
        return f"{self.public_location}#{rest}" if rest else self.public_location


@dataclass(frozen=True, slots=True)
class Fetched:
    source: CollectionSource
    top: Path
    """Holds the files of the source's location."""
    commit: str | None
    uncommitted: bool = False
    """Whether the source is a folder with changes that the commit lacks."""


async def fetch(source: CollectionSource, scratch: Path) -> Fetched:
    folder = Path(source.location)
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    if _URL.match(source.location) or is_bare:
        clone = scratch / "clone"
        clone.mkdir()
        commit = await _download(source, clone)
        return Fetched(source, await _write_out(source, clone, f"{commit}:", scratch / "files"), commit)
    if not source.ref and (folder / source.folder).is_file():
        return Fetched(source, folder, None)
    repository = await find_repository(folder)
    local = await commit_of(folder, source.ref or "HEAD") if repository else None
    if repository and local and await git(folder, "ls-tree", local):
        tree = f"{local}:{'/'.join(folder.relative_to(repository.top).parts)}"
        changed = not source.ref and await git(folder, "status", "--porcelain", "--", f"./{source.folder}")
        files = await _write_out(source, repository.top, tree, scratch / "files")
        return Fetched(source, files, local, uncommitted=bool(changed))
    if source.ref:
        raise _no_such_ref(source)
    return Fetched(source, folder, None)


async def _download(source: CollectionSource, clone: Path) -> str:
    env = {} if sys.stdin and sys.stdin.isatty() else {"GIT_TERMINAL_PROMPT": "0"}
    env |= {name: value for name, value in os.environ.items() if name.startswith(_TRANSPORT_VARIABLES)}
    env["GIT_ALLOW_PROTOCOL"] = "https:http:ssh:git:file"

    async def get(option: str, *refs: str) -> None:
        await git(clone, "fetch", "--quiet", option, "--", source.location, *refs, env=env, interactive=True)

    await git(clone, "init", "--quiet", "--template=")
    try:
        # A server gives a commit by the start of its id only along with the whole history.
        if re.fullmatch(r"[0-9a-f]{7,40}", source.ref):
            await get("--no-tags", "refs/heads/*:refs/remotes/*", "refs/tags/*:refs/tags/*")
            commit = await commit_of(clone, source.ref)
        else:
            await get("--depth=1", source.ref or "HEAD")
            commit = await commit_of(clone, "FETCH_HEAD")
    except GitError as error:
        if "couldn't find remote ref" in str(error):
            raise _no_such_ref(source) from None
        said = str(error).replace(source.location, source.public_location).removeprefix("git fetch failed: ")
        if source.location.endswith((".js", ".mjs", ".md")):
            said += "\nIf this is one file and no git repository, download it and add the saved file."
        raise UsageError(f"cannot fetch {source}: {said}") from None
    if commit is None:
        raise _no_such_ref(source)
    return commit


async def _write_out(source: CollectionSource, top: Path, tree: str, target: Path) -> Path:
    sizes = [entry.split()[3] for entry in split_paths(await git(top, "ls-tree", "-r", "-l", "-z", tree))]
    if len(sizes) > MOST_FILES or sum(int(size) for size in sizes if size.isdigit()) > MOST_BYTES:
        raise too_large(source)
    target.mkdir()
    await export(top, tree, target)
    return target


def too_large(source: CollectionSource) -> UsageError:
    limit = f"{MOST_FILES:,} files or {MOST_BYTES >> 20} MiB"
    return UsageError(f"{source} has more than {limit}. Add a folder that holds only the workflows")


def _no_such_ref(source: CollectionSource) -> UsageError:
    lacking = f'no branch, tag or commit "{source.ref}"' if source.ref else "no commit"
    return UsageError(f"{source.public_location} has {lacking}")
