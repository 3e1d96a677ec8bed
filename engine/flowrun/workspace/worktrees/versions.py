"""The states of a worktree's files, byte for byte, in a repository that only the engine can reach."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from flowrun.workspace.git import GitError, git, join_paths, split_paths
from flowrun.workspace.worktrees.content import Content

# These outrank any .gitattributes, with which an agent could garble its work or hide it from the diff.
_ATTRIBUTES = "* -text -crlf -filter -ident !eol !working-tree-encoding !diff !merge\n"


@dataclass(frozen=True, slots=True)
class FileDiff:
    path: str
    old: Content | None
    new: Content | None


class Versions:
    """It borrows the objects of the user's repository, and adds none to it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._env = {"GIT_DIR": str(folder), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}

    async def create(self, objects: Path, object_format: str) -> None:
        self._folder.mkdir(parents=True)
        await self._git("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (self._folder / "info").mkdir()
        (self._folder / "info" / "attributes").write_text(_ATTRIBUTES)
        (self._folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")

    async def paths(self, tree: str) -> list[str]:
        return split_paths(await self._git("ls-tree", "-r", "-z", "--name-only", tree))

    async def record(self, root: Path, paths: Collection[str]) -> str:
        """The id of the tree that holds just these files under `root`."""
        # Left by a git that was killed: the caller sees to it that no other runs here.
        (self._folder / "index.lock").unlink(missing_ok=True)
        gone = set(split_paths(await self._git("ls-files", "-z"))).difference(paths)
        for names, flags in ((gone, ["--force-remove"]), (paths, ["--add", "--remove", "--replace"])):
            if names:
                env = {**self._env, "GIT_WORK_TREE": str(root)}
                await git(root, "update-index", *flags, "-z", "--stdin", stdin=join_paths(names), env=env)
        return (await self._git("write-tree")).decode().strip()

    async def patch(self, old: str, new: str) -> str:
        output = await self._git("diff-tree", "-r", "--patch", "--binary", "--find-renames", old, new)
        return output.decode(errors="replace")

    async def changed_paths(self, old: str, new: str) -> list[str]:
        return split_paths(await self._git("diff-tree", "-r", "-z", "--name-only", old, new))

    async def changes(self, old: str, new: str) -> list[FileDiff]:
        fields = split_paths(await self._git("diff-tree", "-r", "-z", "--raw", "--no-abbrev", old, new))
        rows = [head.removeprefix(":").split() for head in fields[::2]]
        blobs = await self._read({blob for row in rows for blob in row[2:4] if blob.strip("0")})

        def content(mode: str, blob: str) -> Content | None:
            return Content(mode, blobs[blob]) if blob.strip("0") else None

        return [
            FileDiff(path, content(old_mode, old_blob), content(new_mode, new_blob))
            for path, (old_mode, new_mode, old_blob, new_blob, _) in zip(fields[1::2], rows, strict=True)
        ]

    async def _read(self, ids: Iterable[str]) -> dict[str, bytes]:
        output = await self._git("cat-file", "--batch", stdin="".join(f"{one}\n" for one in ids).encode())
        blobs, at = {}, 0
        while at < len(output):
            start = output.index(b"\n", at) + 1
            name, *described = output[at:start].decode().split()
            if described == ["missing"]:
                raise GitError(f"the repository has lost the object {name}, which a worktree needs")
            blobs[name] = output[start : start + int(described[1])]
            at = start + int(described[1]) + 1
        return blobs

    async def _git(self, *args: str, stdin: bytes | None = None) -> bytes:
        return await git(self._folder, *args, stdin=stdin, env=self._env)
