"""What every Environment must do. Each test also runs with all that crosses the seam passed as JSON.

tests/workers runs them on a worker too.
"""

import asyncio
import inspect
import typing
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from PIL import Image
from pydantic import TypeAdapter

from flowrun.core.errors import Refused
from flowrun.core.experiments import Replacement, Variant
from flowrun.environment.base import Environment, Missing, ShellRequest
from flowrun.environment.local import open_local
from flowrun.environment.searches import Query, Scope, Search
from flowrun.environment.shell.keeper import Machine
from flowrun.policy.grants import Ceiling
from flowrun.policy.narrowing import Narrowing
from flowrun.policy.places import Places
from flowrun.policy.policy import Policy
from flowrun.workspace.writing import Writer


class ThroughJson:
    """Offers the protocol's methods alone, and lets no object through."""

    def __init__(self, environment):
        self._environment = environment

    def __getattr__(self, name):
        declared = getattr(Environment, name)
        types = typing.get_type_hints(declared)

        def copied(what, value):
            adapter = TypeAdapter(types[what])
            return adapter.validate_json(adapter.dump_json(value, warnings="error"))

        async def call(*args, **keywords):
            _, *given = inspect.signature(declared).bind(None, *args, **keywords).arguments.items()
            result = await getattr(self._environment, name)(**{key: copied(key, one) for key, one in given})
            return copied("return", result)

        return call


class Host:
    """Notes what it is told, and whether the files of an effect exist before and after it."""

    def __init__(self, ceiling, agrees):
        self.told = []
        self._ceiling, self._agrees = ceiling, agrees

    async def ask(self, grant, reason):
        self.told.append(("ask", str(grant), reason))
        self._ceiling.answer(grant, self._agrees)
        return self._agrees

    @asynccontextmanager
    async def effect(self, paths, *, lasting=False):
        before = [path.exists() for path in paths]
        yield {}
        self.told.append(("effect", [path.name for path in paths], before, [path.exists() for path in paths]))

    def warn(self, text):
        self.told.append(("warn", text))


@asynccontextmanager
async def open_as_json(*arguments):
    async with open_local(*arguments) as environment:
        yield ThroughJson(environment)


@pytest.fixture(params=[open_local, open_as_json], ids=["local", "as-json"])
def opener(request):
    return request.param


@pytest.fixture
def use(opener, flow):
    """Runs a function of an environment. Gives its result, and what the host was told."""
    flow.repo({"a.txt": "one\ntwo\nthree\n", "src/b.py": "two = 2\n"})

    async def run(work, *, read_only=True, agrees=True):
        ceiling = Ceiling([], [], read_only=read_only, workspace=flow.workspace)
        folders = (flow.state / name for name in ("trees", "tmp", "artifacts", "private"))
        places = Places(flow.workspace, flow.workspace, flow.home, flow.state, *folders)
        machine, host = (
            Machine(no_sandbox=False, secrets=(), writer=Writer(flow.state, flow.workspace)),
            Host(ceiling, agrees),
        )
        try:
            async with opener(machine, Policy(ceiling, Narrowing(), places), host) as environment:
                return await work(environment), host.told
        finally:
            await machine.shared.helpers.close()

    return lambda work, **options: asyncio.run(run(work, **options))


def test_read_gives_the_lines_that_were_asked_for(use):
    excerpt, _ = use(lambda files: files.read("a.txt", first=2, limit=1))
    assert (Path(excerpt.path).name, excerpt.lines, excerpt.more) == ("a.txt", ["two"], True)


def test_read_gives_an_image_as_a_picture(use, flow):
    Image.new("RGB", (3, 2)).save(flow.workspace / "dot.png")
    picture, _ = use(lambda files: files.read("dot.png", first=1, limit=1))
    assert (picture.image.media_type, picture.size) == ("image/png", "3x2")


def test_a_whole_file_comes_as_text_or_as_bytes(use, flow):
    flow.write("c.txt", "é\r\n")
    assert use(lambda files: files.read_text("c.txt"))[0] == "é\n"
    assert use(lambda files: files.read_bytes("c.txt", limit=10))[0] == "é\r\n".encode()


def test_glob_lists_from_the_working_folder(use):
    assert use(lambda files: files.glob("**/*.{py,txt}"))[0] == ["a.txt", "src/b.py"]


def test_grep_gives_each_match_with_its_line(use):
    matches, _ = use(lambda files: files.grep(".", Query("two", "content", "", "")))
    found = [(Path(file.path).name, line.number) for file in matches.files for line in file.lines]
    assert found == [("a.txt", 2), ("b.py", 1)]


def test_a_missing_path_is_told_from_a_forbidden_one(use, flow):
    with pytest.raises(Missing):
        use(lambda files: files.look_up("gone", "read"))
    with pytest.raises(Refused):
        use(lambda files: files.look_up(str(flow.home / "gone"), "read"))


def test_a_write_asks_for_its_grant_and_happens_inside_its_effect(use):
    replaced, told = use(lambda files: files.write("new.txt", "x"), read_only=False)
    assert replaced is False
    assert told == [("ask", "write", "write new.txt"), ("effect", ["new.txt"], [False], [True])]


def test_an_edit_counts_its_replacements(use, flow):
    assert use(lambda files: files.edit("a.txt", old="t", new="T", everywhere=True), read_only=False)[0] == 2
    assert (flow.workspace / "a.txt").read_text() == "one\nTwo\nThree\n"


def test_a_command_gives_its_code_and_both_streams(use, any_back_end):
    request = ShellRequest(command="cat; ls >&2; exit 3", stdin="in", cwd="src")
    ran, told = use(lambda shell: shell.run(request))
    assert (ran.code, ran.output.text, ran.errors.text, told) == (3, "in", "b.py\n", [])


def test_a_commands_change_lands_inside_its_effect_once_it_is_granted(use, any_back_end):
    _, told = use(lambda shell: shell.run(ShellRequest(command="echo > new.txt")), read_only=False)
    assert [one[:2] for one in told] == [("ask", "write"), ("effect", ["new.txt"])]
    assert told[1][2:] == ([False], [True])


def test_a_refused_change_comes_back_with_the_grant_that_it_wanted(use, flow, any_back_end):
    ran, _ = use(
        lambda shell: shell.run(ShellRequest(command="echo > new.txt")), read_only=False, agrees=False
    )
    assert ran.refusal.grant == "write"
    assert not (flow.workspace / "new.txt").exists()


def test_the_file_tools_see_what_the_shell_changed(use, any_back_end):
    async def work(environment):
        await environment.run(ShellRequest(command="echo mine > a.txt"))
        return await environment.read("a.txt", first=1, limit=9)

    excerpt, _ = use(work)
    assert (excerpt.lines, excerpt.own) == (["mine"], True)


@pytest.mark.slow(but=["[local]"])
def test_the_real_files_do_not_show_what_the_shell_changed(use, flow, any_back_end):
    search = Search("text", ("two",), "two", (Scope(str(flow.workspace / "src")),), sure=False)

    async def work(environment):
        await environment.run(ShellRequest(command="rm src/b.py; echo mine > new.txt"))
        return (
            [await environment.real_text(name) for name in ("a.txt", "new.txt")],
            [await environment.really_lacks(name) for name in ("src/b.py", "gone")],
            await environment.why_not_absent(search, None),
        )

    seen, _ = use(work)
    assert seen == (["one\ntwo\nthree\n", None], [False, True], "it is in src/b.py")


def test_the_layer_ends_with_the_environment(use, flow, any_back_end):
    ran, _ = use(lambda shell: shell.run(ShellRequest(command="echo > new.txt")))
    assert ran.discarded == 1
    assert list(flow.workspace.parent.rglob("new.txt")) == []


@pytest.mark.slow(but=["[local]"])
def test_staging_changes_what_commands_see_and_no_real_file(use, flow):
    async def work(files):
        control = Variant(edits=[Replacement(path="a.txt", old="two", new="2")])
        staged = await files.stage({"./new/c.txt": "c\n"}, control)
        return staged, await files.run(ShellRequest(command="cat a.txt new/c.txt"))

    (staged, ran), told = use(work)

    assert (staged.paths, ran.output.text) == (["new/c.txt"], "one\n2\nthree\nc\n")
    assert "-two\n+2\n" in staged.diff
    assert (told, flow.git("status", "--porcelain")) == ([], "")
