"""How files are described by their content. One change alters one shelf and the manifest, and no more."""

import hashlib
import re
import stat
from typing import Annotated, NamedTuple

from pydantic import Field

from flowrun.core.data import Data, Repository

CHUNK_BYTES = 4 << 20
"""Files are cut into pieces of this size, so that none has to fit in memory."""
SHELVES = 128

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]

GIT_FILE = re.compile(
    r"HEAD|(ORIG|MERGE|FETCH)_HEAD|index|sharedindex\.[0-9a-f]+|packed-refs|shallow"
    r"|info/(exclude|attributes|sparse-checkout)|objects/([0-9a-f]{2}/[0-9a-f]+|pack/pack-[0-9a-f]+\.(pack|idx))"
)
"""All that travels of a git folder. None of it can name a program or another folder."""
GIT_SETTING = re.compile(
    r"core\.(filemode|autocrlf|eol|quotepath|abbrev|whitespace|sparsecheckout|sparsecheckoutcone)"
    r"|extensions\.objectformat|user\.(name|email)|diff\.(renames|algorithm|noprefix|context)"
    r"|branch\.[\w./-]+\.merge|remote\.[\w.-]+\.fetch|submodule\.[\w./-]+\.active",
    re.ASCII,
)
"""Likewise of git's settings. None holds an address, and so none a password."""


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class FileEntry(NamedTuple):
    mode: int
    time: int = 0
    chunks: tuple[Digest, ...] = ()
    target: str = ""
    """Of a symlink."""


FOLDER = FileEntry(stat.S_IFDIR)
BLANK = FileEntry(stat.S_IFREG | 0o644)
"""Stands in for a hidden file that git tracks, which would otherwise seem deleted."""

Shelf = dict[str, FileEntry]
"""By absolute path on the run's machine."""


class SentRepository(Data):
    folders: Repository
    settings: dict[str, str]


class Manifest(Data):
    shelves: Annotated[list[Digest], Field(min_length=SHELVES, max_length=SHELVES)]
    repositories: list[SentRepository]
