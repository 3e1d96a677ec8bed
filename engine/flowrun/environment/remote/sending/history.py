"""What travels of a repository: its refs, its index, and the objects that they lead to, less hidden files."""

import asyncio
import contextlib
import os
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from flowrun.core.data import Repository
from flowrun.core.disk import Mark, mark_of, open_regular, status_of, walk
from flowrun.environment.remote.manifest import GIT_FILE, GIT_SETTING, FileEntry, SentRepository
from flowrun.environment.remote.sending.contents import Contents
from flowrun.environment.remote.sending.shelves import Shelves
from flowrun.workspace.git import commit_of, git, split_paths
from flowrun.workspace.index import Index

_OTHER_HEADS = ("ORIG_HEAD", "MERGE_HEAD", "FETCH_HEAD")
_OWN = ("index", "info/sparse-checkout")
_COMMON = ("shallow", "info/attributes")
_UNREPLACED = {"GIT_NO_REPLACE_OBJECTS": "1"}


class Objects:
    """Those of one repository, which its worktrees share.

    git's own files travel where they hold nothing else, so a worker still has them from an earlier run.
    """

    def __init__(self, common_dir: Path, contents: Contents, shelves: Shelves) -> None:
        self._folder = common_dir / "objects"
        self._contents, self._shelves = contents, shelves
        self._tips: set[str] = set()
        self._sent: set[str] = set()
        self._paths: set[str] = set()

    def forget(self) -> None:
        for path in self._paths:
            self._shelves.put(path, None)
        self._tips, self._sent, self._paths = set(), set(), set()

    async def add(self, top: Path, tips: set[str], hides: Callable[[str], bool]) -> None:
        """`hides` takes a path from `top`."""
        options = ("--objects", "--indexed-objects", "--missing=allow-any", "--ignore-missing", "--stdin")
        asked = _lines([*tips, *(f"^{tip}" for tip in self._tips)])
        listed = await git(top, "rev-list", "--single-worktree", *options, stdin=asked, env=_UNREPLACED)

        def sort_out() -> tuple[set[str], set[str]]:
            lines = (line.partition(" ") for line in os.fsdecode(listed).split("\n")[:-1])
            names = {id: name for id, _, name in lines if id not in self._sent}
            return set(names), {id for id, name in names.items() if name and hides(name)}

        new, suspects = await asyncio.to_thread(sort_out)
        withheld = await _hidden_blobs(top, suspects, hides) if suspects else set()
        packed = await asyncio.to_thread(self._add_loose, new - withheld, withheld)
        for index in sorted(self._folder.glob("pack/pack-*.idx")) if packed else ():
            shown = await git(top, "show-index", stdin=await asyncio.to_thread(index.read_bytes))
            held = {line.split()[1] for line in shown.decode().splitlines()}
            if held <= packed:
                await asyncio.to_thread(self._add_pack, index)
            elif held & packed:
                await self._repack(top, held & packed)
            packed -= held
        if packed:
            await self._repack(top, packed)
        self._sent |= new - withheld
        self._tips |= tips

    def _add_loose(self, wanted: set[str], withheld: set[str]) -> set[str]:
        """Gives those that are not loose."""
        for id in withheld:
            # With no object at all, `git log --stat` would stop at the first commit that has the file.
            text = f"flowrun withheld the hidden content {id}\n".encode()
            self._put(
                f"{id[:2]}/{id[2:]}",
                self._contents.made_of(zlib.compress(b"blob %d\0%b" % (len(text), text))),
            )
        packed = set()
        for id in wanted:
            try:
                self._put(name := f"{id[:2]}/{id[2:]}", self._entry(f"{self._folder}/{name}"))
            except FileNotFoundError:
                self._put(name, None)
                packed.add(id)
        return packed

    def _add_pack(self, index: Path) -> None:
        for file in (index.with_suffix(".pack"), index):
            self._put(f"pack/{file.name}", self._entry(str(file)))

    async def _repack(self, top: Path, ids: set[str]) -> None:
        """In a folder of objects of its own, since git would leave its drafts in the user's."""
        self._contents.spool.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self._contents.spool))
        for name in ("info", "pack"):
            (folder / name).mkdir()
        (folder / "info/alternates").write_bytes(bytes(self._folder))
        options = ("--quiet", "--window=0", "--threads=1", "--delta-base-offset", str(folder / "pack/pack"))
        env = {"GIT_OBJECT_DIRECTORY": str(folder)}
        await git(top, "pack-objects", *options, stdin=_lines(sorted(ids)), env=env)
        for index in folder.glob("pack/*.idx"):
            await asyncio.to_thread(self._add_pack, index)

    def _entry(self, path: str) -> FileEntry:
        return FileEntry(stat.S_IFREG | 0o444, 0, self._contents.chunks_of(path))

    def _put(self, name: str, entry: FileEntry | None) -> None:
        (self._paths.add if entry else self._paths.discard)(path := f"{self._folder}/{name}")
        self._shelves.put(path, entry)


async def _hidden_blobs(top: Path, suspects: set[str], hides: Callable[[str], bool]) -> set[str]:
    """A hidden folder's list of names has to travel, and so has content that a visible file has too."""
    facts = (await git(top, "cat-file", "--batch-check", stdin=_lines(suspects))).decode().splitlines()
    blobs = {fact[0] for fact in map(str.split, facts) if fact[1] == "blob" and fact[2] != "0"}
    staged = (one.partition("\t") for one in split_paths(await git(top, "ls-files", "-z", "--stage")))
    return blobs - {id for head, _, name in staged if (id := head.split()[1]) in blobs and not hides(name)}


class GitHistory:
    """Of one working tree."""

    def __init__(self, folders: Repository, objects: Objects, contents: Contents, shelves: Shelves) -> None:
        self.sent = SentRepository(folders=folders, settings={})
        self.index = Index(b"")
        self._folders, self._objects, self._contents, self._shelves = folders, objects, contents, shelves
        self._marks: list[Mark] = []
        self._paths: set[str] = set()

    def forget(self, folder: Path) -> None:
        self._replace({path: None for path in self._paths if path.startswith(f"{folder}/")})

    async def refresh(self, excludes: Iterable[str], hides: Callable[[str], bool]) -> bool:
        """Whether anything changed. `excludes` are the user's own files of ignore patterns."""
        top, own, common = self._folders.top, self._folders.git_dir, self._folders.common_dir
        patterns = list(dict.fromkeys([*map(Path, excludes), common / "info/exclude"]))
        copied = [*(own / name for name in _OWN), *(common / name for name in _COMMON)]
        watched = [own / name for name in ("HEAD", *_OTHER_HEADS, "reftable/tables.list")]
        watched += [common / name for name in ("packed-refs", "config", "reftable/tables.list")]
        marks = await asyncio.to_thread(_marks_of, [*patterns, *copied, *watched], common / "refs")
        if marks == self._marks:
            return False
        shared = [one for one in own.glob("sharedindex.*") if GIT_FILE.fullmatch(one.name)]
        entries = await asyncio.to_thread(lambda: {str(one): self._copy(one) for one in (*copied, *shared)})
        self.index = Index(await git(top, "ls-files", "-z"))
        refs = await git(top, "for-each-ref", "--format=%(objectname) %(refname)")
        # FETCH_HEAD also has the address that was fetched from.
        heads = {
            name: await commit_of(top, name) for name in ("HEAD", *_OTHER_HEADS) if (own / name).exists()
        }
        tips = {*filter(None, heads.values()), *(line.split()[0].decode() for line in refs.splitlines())}
        await self._objects.add(top, tips, hides)

        texts = {own / name: f"{commit}\n".encode() for name, commit in heads.items() if commit}
        if branch := await git(top, "symbolic-ref", "--quiet", "HEAD", check=False):
            texts[own / "HEAD"] = b"ref: " + branch
        texts[common / "packed-refs"] = refs
        texts[common / "info/exclude"] = b"\n".join(_read(one.resolve()) or b"" for one in patterns)
        entries |= {str(path): self._contents.made_of(text) for path, text in texts.items()}
        self._replace(dict.fromkeys(self._paths) | entries)
        fields = split_paths(await git(top, "config", "--list", "-z", "--show-scope"))
        scoped = zip(fields[::2], fields[1::2], strict=True)
        # Those of the command are flowrun's own.
        pairs = (entry.partition("\n") for scope, entry in scoped if scope != "command")
        settings = {key: value if has else "true" for key, has, value in pairs if GIT_SETTING.fullmatch(key)}
        self.sent, self._marks = SentRepository(folders=self._folders, settings=settings), marks
        return True

    def _copy(self, file: Path) -> FileEntry | None:
        return None if (data := _read(file)) is None else self._contents.made_of(data)

    def _replace(self, entries: dict[str, FileEntry | None]) -> None:
        for path, entry in entries.items():
            (self._paths.add if entry else self._paths.discard)(path)
            self._shelves.put(path, entry)


def _marks_of(files: list[Path], refs: Path) -> list[Mark]:
    return [*(mark_of(status_of(one)) for one in files), *(mark_of(status) for _, status in walk(refs))]


def _read(file: Path) -> bytes | None:
    with contextlib.suppress(OSError), open_regular(str(file)) as opened:
        return opened.read()
    return None


def _lines(words: Iterable[str]) -> bytes:
    return "".join(f"{word}\n" for word in words).encode()
