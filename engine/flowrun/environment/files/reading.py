"""What Read and Grep get of an agent's files."""

from typing import BinaryIO

from flowrun.core.errors import ToolError
from flowrun.core.images import is_image, load_image
from flowrun.core.text import well_formed
from flowrun.core.tool_results import Image
from flowrun.environment.base import Excerpt, FileMatches, Matches, Picture
from flowrun.environment.files.encoding import numbered_lines
from flowrun.environment.files.matching import search
from flowrun.environment.files.view import FileView, explained
from flowrun.environment.searches import Query

_MAX_LINES = 2000
_MAX_WIDTH = 2000
_MAX_OUTPUT = 50_000
# Reading runs in a thread, which cannot be killed, so the way to a far line has to end somewhere.
_FURTHEST = 4 << 30


async def read(view: FileView, path: str, *, first: int, limit: int) -> Excerpt | Picture:
    entry = await view.existing(path)
    excerpt = Excerpt(path=str(entry.asked), own=entry.is_own)
    if await view.read(entry, lambda file: _fill(excerpt, file, first, limit)):
        return excerpt
    with explained("read", path):
        media_type, data, size = await view.shared.helpers.call(load_image, entry.held or entry.real)
    return Picture(image=Image(media_type=media_type, data=data), size=size)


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


async def grep(view: FileView, path: str, query: Query) -> Matches:
    entry = await view.existing(path, "search")
    tree, start = await view.tree(), str(entry.real)
    with explained("search", path):
        found = await view.shared.helpers.call(search, tree, start, entry.is_folder, query)
    private = view.layer.owns(entry.real)
    files = [
        FileMatches(
            path=well_formed(str(entry.asked / file[len(start) :].lstrip("/"))),
            count=count,
            lines=found.lines.get(file, []),
            own=private or file in tree.changes,
        )
        for file, count in found.counts.items()
    ]
    return Matches(
        start=view.facts(entry), files=files, more=found.more, searched=found.searched, skipped=found.skipped
    )
