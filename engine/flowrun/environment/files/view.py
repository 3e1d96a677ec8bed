"""One agent's view of the files: what its policy opens, as its shell left it."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, TypeVar

from flowrun.core.disk import open_checked
from flowrun.core.errors import Refused, ToolError
from flowrun.core.images import is_image, load_image
from flowrun.core.text import decode, well_formed
from flowrun.core.tool_results import Image
from flowrun.environment.base import Excerpt, Missing, PathFacts, Picture
from flowrun.environment.files.encoding import Format, NotText, numbered_lines
from flowrun.environment.files.globbing import choices, depth_of, find_files
from flowrun.environment.files.listing.walking import Changes
from flowrun.environment.files.matching import narrow, search
from flowrun.environment.files.shared import SharedFiles
from flowrun.environment.files.tree import SECRET_CAUSE, Tree
from flowrun.environment.layer import Layer
from flowrun.environment.searches import Matches, Query
from flowrun.policy.patterns import split_pattern
from flowrun.policy.policy import Policy
from flowrun.policy.visibility import named_like_secret

_LARGEST_TEXT = 8 << 20
_MAX_LINES = 2000
_MAX_WIDTH = 2000
_MAX_OUTPUT = 50_000
# Reading runs in a thread, which cannot be killed, so the way to a far line has to end somewhere.
_FURTHEST = 4 << 30

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Located:
    """A path that the agent may see."""

    asked: Path
    """As the agent named it, but absolute."""
    real: Path
    """Where it leads outside the layer."""
    held: Path | None
    """Where its content is; None if nothing is there."""
    is_folder: bool
    is_own: bool
    """The agent's own shell wrote it."""


class FileView:
    def __init__(self, policy: Policy, shared: SharedFiles, layer: Layer) -> None:
        self.policy = policy
        self.shared = shared
        self.layer = layer
        self.name_of = policy.places.name_of

    def _absolute(self, path: str) -> Path:
        places = self.policy.places
        if "\0" in path or len(path) > 4096:
            raise ToolError("that is not a path: it is too long, or holds a NUL")
        given = places.home / path[2:] if path == "~" or path.startswith("~/") else places.root / path
        return places.held(given)

    async def locate(self, path: str, verb: str = "read") -> Located:
        """Raises Refused, whether or not anything is there."""
        with explained(verb, path):
            entry = self._entry(self._absolute(path), writing=verb in ("write", "edit"))
            for one in {entry.asked, entry.real}:
                if named_like_secret(str(one)):
                    tree = await self.shared.tree(self.policy)
                    if await self.shared.helpers.call(Tree.is_secret, tree, str(one)):
                        raise Refused(SECRET_CAUSE)
        return entry

    async def _existing(self, path: str, verb: str = "read") -> Located:
        entry = await self.locate(path, verb)
        if entry.held is None:
            raise Missing(
                f"cannot {verb} {path}: it does not exist. The working folder is {self.policy.places.root}",
                altered=bool(self.layer.pending),
            )
        return entry

    async def _read_with(self, entry: Located, reader: Callable[[BinaryIO], T]) -> T:
        """Runs `reader` on the open file, off the loop."""

        def work() -> T:
            if entry.is_folder:
                raise ToolError("it is a folder. List it with Glob")
            with open_checked(entry.held or entry.real) as file:
                return reader(file)

        with explained("read", self.name_of(entry.asked)):
            return await asyncio.to_thread(work)

    async def look_up(self, path: str, verb: str) -> PathFacts:
        entry = await self._existing(path, verb)
        return PathFacts(path=str(entry.asked), is_folder=entry.is_folder, altered=bool(self.layer.pending))

    async def read(self, path: str, *, first: int, limit: int) -> Excerpt | Picture:
        entry = await self._existing(path)
        excerpt = Excerpt(path=str(entry.asked), own=entry.is_own)
        if await self._read_with(entry, lambda file: _fill(excerpt, file, first, limit)):
            return excerpt
        with explained("read", path):
            media_type, data, size = await self.shared.helpers.call(load_image, entry.held or entry.real)
        return Picture(image=Image(media_type=media_type, data=data), size=size)

    async def read_bytes(self, path: str, *, limit: int) -> bytes:
        return await self._read_with(await self._existing(path), lambda file: whole(file, limit))

    async def read_text(self, path: str) -> str:
        return await self.text_of(await self._existing(path))

    async def text_of(self, entry: Located) -> str:
        def text(file: BinaryIO) -> str:
            Format.of(data := whole(file, _LARGEST_TEXT))
            return decode(data)

        return await self._read_with(entry, text)

    async def _changes(self) -> Changes:
        changes = dict(self.layer.changes())

        def spelled() -> dict[str, str | None]:
            return {str(self.layer.real(path)): str(held) if held else None for path, held in changes.items()}

        return await asyncio.to_thread(spelled) if changes else {}

    async def grep(self, path: str, query: Query) -> Matches:
        entry = await self._existing(path, "search")
        changes, start = await self._changes(), str(entry.real)
        helpers, visibility, walk = self.shared.helpers, self.policy.visibility, None
        with explained("search", path):
            if entry.is_folder:
                walk = await self.shared.walk(self.policy, start, None, changes)
                walk = await helpers.call_resident(narrow, visibility, start, walk, changes, query)
            found = await helpers.call(search, visibility, start, walk, changes, query)
        # The search went by real paths, and the agent is told its own names for them.
        private = self.layer.owns(entry.real)
        for file in found.files:
            file.path = well_formed(str(entry.asked / file.path[len(start) :].lstrip("/")))
            file.own |= private
        return replace(found, start=str(entry.asked), altered=bool(self.layer.pending))

    async def glob(self, pattern: str, folder: str = "") -> list[str]:
        by_folder: dict[str, list[str]] = {}
        for start, rest in map(split_pattern, choices(pattern)):
            by_folder.setdefault(os.path.join(folder, start), []).append(rest)
        changes = await self._changes()
        found: list[str] = []
        for start, patterns in by_folder.items():
            entry = await self.locate(start or ".", "list")
            if not entry.is_folder:
                continue
            prefix = self.name_of(os.path.join(entry.asked, ""))
            with explained("list", pattern):
                real = str(entry.real)
                walk = await self.shared.walk(self.policy, real, depth_of(patterns), changes)
                files, links = await self.shared.helpers.call(find_files, walk, real, patterns, prefix)
            found += files
            found += [link for link in links if await self._leads_to_a_file(link)]
        # Sorting what is mostly sorted takes no time.
        return sorted(found if len(by_folder) == 1 else dict.fromkeys(found))

    async def _leads_to_a_file(self, link: str) -> bool:
        await asyncio.sleep(0)
        try:
            return not (await self._existing(link)).is_folder
        except ToolError:
            return False

    def destination(self, path: str) -> Path:
        """The real file that writing to `path` would replace."""
        given = self._absolute(path)
        seen = self.layer.resolve(given)
        return seen if self._means_real_temp(given, seen) else self.layer.real(seen)

    def _means_real_temp(self, given: Path, seen: Path) -> bool:
        """Whether a path means the machine's /tmp rather than the run's, as one beside the workspace does."""
        places = self.policy.places
        if self.layer.real(seen) == seen:
            return False
        own = (places.workspace, places.home, places.state)
        beside = (*own, *map(places.seen, own))
        return given.is_relative_to(places.root) or any(seen.parts[:3] == one.parts[:3] for one in beside)

    def _entry(self, given: Path, *, writing: bool) -> Located:
        seen = self.layer.resolve(given)
        # After a symlink, ".." leads somewhere else than the text suggests.
        asked = seen if ".." in given.parts else given
        real, held = self.layer.real(seen), self.layer.locate(seen)
        if held is not None and not os.path.lexists(held):
            held = None
        is_folder = held is not None and stat.S_ISDIR(held.lstat().st_mode)
        if real == seen and self.layer.owns(seen):
            return Located(asked, real, held, is_folder, is_own=True)
        if (
            held is None
            and not writing
            and real != seen
            and (self._means_real_temp(given, seen) or os.path.lexists(seen))
        ):
            real = seen
        visibility = self.policy.visibility
        # A name that only leads here is held to the rules that deny, not to the lists that allow.
        cause = visibility.why_hidden(str(real), is_folder=is_folder)
        if not cause and asked != seen:
            cause = visibility.why_hidden(str(self.layer.real(asked)), is_folder=True)
        if cause:
            raise Refused(cause)
        if not visibility.reaches(str(real)):
            needed = f"read={real if os.path.isdir(real) else real.parent}"
            leads = "is" if seen == asked else "leads"
            raise Refused(f"it {leads} outside the workspace; that takes --allow {needed}", grant=needed)
        return Located(asked, real, held, is_folder, is_own=held != real)


def _fill(excerpt: Excerpt, file: BinaryIO, first: int, limit: int) -> bool:
    """False for an image."""
    if is_image(file.read(12)):
        return False
    if file.seek(0, 2) > _FURTHEST and first > 1_000_000:
        raise ToolError("the file is too large to count that many lines. Use Bash")
    file.seek(0)
    room, width = _MAX_OUTPUT, max(_MAX_WIDTH, _MAX_OUTPUT // limit - 8)
    for number, line in numbered_lines(file, first):
        room -= min(len(line), width) + 8
        if room < 0 or len(excerpt.lines) == min(limit, _MAX_LINES):
            excerpt.more = True
            break
        excerpt.lines.append(line[:width])
        if len(line) > width:
            excerpt.cut.add(number)
    return True


def whole(file: BinaryIO, limit: int) -> bytes:
    if os.fstat(file.fileno()).st_size > limit:
        raise ToolError(f"it is larger than the limit of {limit / (1 << 20):g} MiB")
    return file.read()


@contextlib.contextmanager
def explained(verb: str, path: str) -> Iterator[None]:
    """Turns a bare cause into a message that also says what was tried."""
    try:
        yield
    except Refused as error:
        raise Refused(f"cannot {verb} {path}: {error}", grant=error.grant) from None
    except NotText:
        raise ToolError(f"cannot {verb} {path}: it is a binary file") from None
    except (ToolError, OSError, UnicodeError) as error:
        raise ToolError(f"cannot {verb} {path}: {getattr(error, 'strerror', None) or error}") from None
