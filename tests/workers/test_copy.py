"""A worker's copy follows the workspace, and nothing that is sent reaches beyond it. These need no server."""

import asyncio
import os
import random
import shutil
import stat
import subprocess
import zlib
from pathlib import Path
from types import SimpleNamespace

import pytest

from flowrun.core.data import Repository
from flowrun.environment.files.shared import SharedFiles
from flowrun.policy.grants import Ceiling
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy

pytestmark = pytest.mark.workers


@pytest.fixture
def link(flow):
    """Both ends, with a folder as the store."""
    from flowrun.environment.remote.sending.contents import Contents
    from flowrun.environment.remote.store import Store
    from flowrun.environment.remote.worker.cache import ContentCache, Lacking
    from flowrun.environment.remote.worker.mirror import Mirror

    far = flow.workspace.parent / "far"
    store = Store(str(far / "store"))
    contents, cache = Contents(store, "run", flow.state / "spool"), ContentCache(far / "cache", store)
    mirror = Mirror(far / "copy", cache)

    async def send(manifest):
        while True:
            try:
                return mirror.update(manifest)
            except Lacking as lacking:
                await cache.fetch("run", await contents.parcels(lacking.digests))

    return SimpleNamespace(store=store, contents=contents, cache=cache, mirror=mirror, send=send)


def surveying(flow, link, work):
    from flowrun.environment.remote.sending.survey import Survey

    async def run():
        shared, places = SharedFiles(), Places.before_a_run(flow.workspace, flow.state)
        survey, policy = (
            Survey(link.contents, shared, []),
            Policy(Ceiling([], [], read_only=True), Narrowing(), places),
        )
        try:
            await work(lambda: survey.describe(policy))
        finally:
            survey.close()
            await shared.helpers.close()

    asyncio.run(run())


def as_git_sees(top):
    def git(*words):
        return subprocess.run(["git", *words], cwd=top, check=True, capture_output=True, text=True).stdout

    files = [top / name for name in git("ls-files", "-co", "--exclude-standard").split()]
    plain = [one for one in files if one.parent.resolve() == one.parent]
    held = {
        one.relative_to(top): os.readlink(one) if one.is_symlink() else (one.read_text(), one.stat().st_mode)
        for one in plain
        if one.is_symlink() or one.is_file()
    }
    return held, git("status", "--porcelain"), git("log", "--all", "-p")


def change_something(flow, chance):
    path, other = (flow.workspace.joinpath(*chance.choices("abc", k=chance.randint(1, 3))) for _ in range(2))
    steps = [
        lambda: (path.parent.mkdir(parents=True, exist_ok=True), path.write_text(str(chance.randrange(9)))),
        lambda: shutil.rmtree(path) if path.is_dir() else path.unlink(),
        lambda: path.rename(other),
        lambda: path.symlink_to("nowhere"),
        lambda: path.chmod(0o755),
        lambda: (path.parent / ".gitignore").write_text(chance.choice(["a\n", "b/\n", "", "c\n!c/a\n"])),
        lambda: flow.git("add", "-A", *chance.choice([[], ["-f"]])),
        lambda: flow.git("commit", "-q", "--allow-empty", "-m", "More"),
    ]
    try:
        chance.choices(steps, [8, 2, 3, 1, 1, 2, 1, 1])[0]()
    except OSError:
        change_something(flow, chance)


@pytest.mark.parametrize(("seed", "watches"), [(1, True), (2, True), (3, False)])
def test_the_copy_follows_any_changes(flow, link, monkeypatch, seed, watches):
    flow.repo({"a/a": "0"})
    chance, copy = random.Random(seed), Path(f"{link.mirror.base}{flow.workspace}")
    if not watches:
        monkeypatch.setattr("flowrun.environment.files.listing.watching.open_inotify", lambda: (None, 0))

    async def work(describe):
        for _ in range(25):
            for _ in range(chance.randint(1, 6)):
                change_something(flow, chance)
            await link.send((await describe()).manifest)
            assert as_git_sees(copy) == as_git_sees(flow.workspace)

    surveying(flow, link, work)


@pytest.mark.parametrize("meanwhile", ["echo 2 > a.txt", "git gc -q --prune=now"])
def test_what_changes_before_it_is_sent_is_described_again(flow, link, meanwhile):
    from flowrun.environment.remote.sending.contents import Outdated

    flow.repo({"a.txt": "1\n"})

    async def work(describe):
        early = await describe()
        subprocess.run(meanwhile, shell=True, check=True)
        with pytest.raises(Outdated):
            await link.send(early.manifest)
        late, expected = await describe(), as_git_sees(flow.workspace)
        # A file that never rests is sent as it was read.
        subprocess.run(meanwhile.replace("2", "3"), shell=True, check=True)
        await link.send(late.manifest)
        assert as_git_sees(Path(f"{link.mirror.base}{flow.workspace}")) == expected

    surveying(flow, link, work)


def test_what_a_killed_attempt_half_wrote_is_written_again(link):
    from flowrun.environment.remote.manifest import digest_of

    link.contents.spool.mkdir(parents=True)
    (link.contents.spool / digest_of(b"whole")).write_bytes(b"wh")
    send_entries(link, {"/p/a": link.contents.made_of(b"whole")})
    assert (link.mirror.base / "p/a").read_text() == "whole"


def send_entries(link, entries, *repositories):
    from flowrun.environment.remote.manifest import SHELVES, Manifest
    from flowrun.environment.remote.wire import encoded

    shelves = [link.contents.keep(encoded(one)) for one in (entries, *[{}] * (SHELVES - 1))]
    manifest = Manifest(shelves=shelves, repositories=list(repositories))
    asyncio.run(link.send(link.contents.keep(encoded(manifest))))


@pytest.mark.parametrize(
    "path",
    [
        "/../outside/x",
        "relative",
        "/p/link/x",
        "/p/.git/hooks/x",
        "/p/.git/objects/info/alternates",
        "/q/.GIT",
    ],
)
def test_a_file_that_leads_out_of_the_copy_or_configures_git_is_refused(link, path):
    from flowrun.environment.remote.manifest import FileEntry, SentRepository
    from flowrun.environment.remote.wire import WorkerTrouble

    (outside := link.mirror.base.parent / "outside").mkdir()
    repository = SentRepository(folders=Repository(Path("/p"), Path("/p/.git"), Path("/p/.git")), settings={})
    sound = {"/p/link": FileEntry(stat.S_IFLNK, target=str(outside))}
    send_entries(link, sound, repository)
    with pytest.raises((WorkerTrouble, NotADirectoryError)):
        send_entries(link, {**sound, path: link.contents.made_of(b"x")}, repository)
    assert list(outside.iterdir()) == []


def test_a_folder_in_use_never_becomes_a_symlink_and_git_gets_no_program(link):
    from flowrun.environment.remote.manifest import FileEntry, SentRepository
    from flowrun.environment.remote.wire import WorkerTrouble

    link.mirror.pin([link.mirror.base / "p/workspace"])
    with pytest.raises(WorkerTrouble):
        send_entries(link, {"/p": FileEntry(stat.S_IFLNK, target="/")})
    folders = Repository(Path("/q"), Path("/q/.git"), Path("/q/.git"))
    with pytest.raises(WorkerTrouble):
        send_entries(link, {}, SentRepository(folders=folders, settings={"core.fsmonitor": "true"}))


def test_content_that_does_not_match_its_digest_is_refused(link):
    from flowrun.environment.remote.wire import Parcel, WorkerTrouble

    other = zlib.compress(b"other")
    parcel = Parcel(link.contents.keep(b"meant"), asyncio.run(link.store.put("run", other)), 0, len(other))
    with pytest.raises(WorkerTrouble, match="does not match its digest"):
        asyncio.run(link.cache.fetch("run", [parcel]))


def test_a_symlink_in_a_shared_folder_is_not_followed(flow, link):
    from flowrun.environment.remote.wire import WorkerTrouble

    mine = flow.write("mine", "x")
    Path(link.store.url, "runs").mkdir()
    Path(link.store.url, "runs/run").symlink_to(flow.workspace)
    with pytest.raises(WorkerTrouble):
        asyncio.run(link.store.put("run", b"x"))
    asyncio.run(link.store.free("run"))
    assert list(flow.workspace.iterdir()) == [mine]
