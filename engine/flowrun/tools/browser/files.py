"""A file or a folder as a web site, read as the agent would read it."""

import mimetypes
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from flowrun.core.errors import ToolError
from flowrun.environment.base import Missing
from flowrun.tools.base import ToolContext
from flowrun.tools.web.access import Url
from flowrun.tools.web.client import Response

FILES_HOST = "workspace.localhost"
"""Never looked up. A name under localhost gives the page what browsers keep for secure sites."""
MOST_BYTES = 64 << 20
_INDEX = "index.html"
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}


@dataclass(frozen=True, slots=True)
class FileSite:
    url: Url
    """Of the page that was asked for."""
    roots: tuple[Path, ...]
    """The folders that `/` stands for, in order."""
    context: ToolContext

    @classmethod
    async def of(cls, target: str, context: ToolContext) -> "FileSite":
        name = re.split(r"[?#](?=[^/]*$)|#(?=/)", target, maxsplit=1)[0]
        rest = target[len(name) :]
        name = unquote(name.removeprefix("file://")) if name.startswith("file://") else name
        entry, top = await context.environment.look_up(name, "open"), context.policy.places.root
        path = Path(entry.path)
        if entry.is_folder:
            if await _read(path / _INDEX, context) is None:
                raise ToolError(f"cannot open {name}: the folder has no {_INDEX}. Name a file in it")
            return cls(Url.parse(f"http://{FILES_HOST}/{rest}"), (path,), context)
        # A page may link to ../style.css, or to /app.js that is beside it.
        top = top if path.is_relative_to(top) else path.parent
        url = Url.parse(f"http://{FILES_HOST}/{quote(os.fsencode(path.relative_to(top)))}{rest}")
        return cls(url, (top, path.parent), context)

    async def get(self, url: Url) -> Response:
        address = urlsplit(url.href)
        wanted = unquote(address.path, errors="surrogateescape")
        name = os.path.normpath(f"/{wanted.strip('/')}").lstrip("/")
        is_folder = wanted.endswith("/")
        for root in self.roots if "\0" not in name else ():
            for file in [root / name / _INDEX] if is_folder else [root / name, root / f"{name}.html"]:
                if (body := await _read(file, self.context)) is not None:
                    return Response(200, [("Content-Type", _content_type(file, body))], body)
            if not is_folder and await _read(root / name / _INDEX, self.context) is not None:
                return Response(302, [("Location", address._replace(path=f"{address.path}/").geturl())], b"")
        return Response(404, [("Content-Type", "text/plain")], b"Not found")


async def _read(path: Path, context: ToolContext) -> bytes | None:
    with suppress(Missing):
        if not (await context.environment.look_up(str(path), "read")).is_folder:
            return await context.environment.read_bytes(str(path), limit=MOST_BYTES)
    return None


def _content_type(file: Path, body: bytes) -> str:
    media_type = _TYPES.get(file.suffix.lower()) or mimetypes.guess_type(file.name)[0] or "text/plain"
    declared = b"charset" in body[:1024].lower()
    return f"{media_type}; charset=utf-8" if media_type.startswith("text/") and not declared else media_type
