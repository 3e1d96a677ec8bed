import threading
from pathlib import Path

import pytest

from tests.doubles.messages_api import text, tool


def edit(name, old, new, **more):
    return "Edit", {"file_path": name, "old_string": old, "new_string": new, **more}


def test_only_the_named_text_changes_however_the_file_is_stored(flow):
    def stored(middle):
        whole = f"one\né\n{middle}\nend"
        return [
            *(whole.encode(codec) for codec in ("utf-8", "utf-8-sig", "cp1252")),
            *(f"\ufeff{whole}".replace("\n", "\r\n").encode(codec) for codec in ("utf-16-le", "utf-16-be")),
            b"\xff\x81 " + whole.encode() + b"\xc3",
            b"mixed\r\n" * 9 + whole.encode(),
            whole.replace("\n", "\r").encode(),
        ]

    files = [flow.write(f"{number}.txt", data) for number, data in enumerate(stored("old"))]
    flow.use_tools([edit(file.name, "é\nold", "é\nnew \\1\n€") for file in files], "--allow", "write")
    assert [file.read_bytes() for file in files] == stored("new \\1\n€")


def test_an_edit_that_is_in_doubt_changes_nothing(flow):
    flow.repo({"a.txt": "x = 1\n\tx = 2\n", "legacy.txt": "é".encode("cp1252"), "a.bin": b"x\0\1"})
    causes = {
        "occurs 2 times": edit("a.txt", "x", "y"),
        "not found": edit("a.txt", "z", "y"),
        "white space": edit("a.txt", "1\n    x", "y"),
        "the same": edit("a.txt", "1", "1"),
        "is empty": edit("a.txt", "", "y"),
        "does not exist": edit("gone.txt", "x", "y"),
        "cp1252": edit("legacy.txt", "é", "→"),
        "binary": edit("a.bin", "x", "y"),
    }
    for cause, told in zip(causes, flow.use_tools(list(causes.values()), "--allow", "write"), strict=True):
        assert told.is_error
        assert cause in told.text
    assert flow.git("status", "--short") == ""


def test_replace_all(flow):
    file = flow.write("a.txt", "x.x\nx")
    [told] = flow.use_tools([edit("a.txt", "x", "xx", replace_all=True)], "--allow", "write")
    assert "3 replacements" in told.text
    assert file.read_text() == "xx.xx\nxx"


def test_agents_that_edit_one_file_at_once_lose_nothing(flow):
    file = flow.write("a.txt", "".join(f"<{number}>\n" for number in range(16)))

    def reply(request):
        number = request.prompt.split()[-1]
        return (
            text("done") if request.turn else tool("Edit", **edit("a.txt", f"<{number}>", f"[{number}]")[1])
        )

    flow.api.reply = reply
    assert (
        flow.run("await pipeline([...Array(16).keys()], n => agent(`edit ${n}`))", "--allow", "write").code
        == 0
    )
    assert file.read_text() == "".join(f"[{number}]\n" for number in range(16))


@pytest.mark.slow
def test_no_line_that_the_user_appends_meanwhile_is_lost(flow):
    file = flow.write("a.txt", "".join(f"<{number}>\n" for number in range(40)))
    appended, done = [], threading.Event()

    def append():
        while not done.wait(0.002):
            with file.open("a") as stream:
                stream.write(f"user-{len(appended)}\n")
            appended.append(f"user-{len(appended)}")

    (user := threading.Thread(target=append)).start()
    try:
        told = flow.use_tools([edit("a.txt", f"<{n}>", f"[{n}]") for n in range(40)], "--allow", "write")
    finally:
        done.set()
        user.join()

    kept = [Path(one["path"]).read_text() for one in flow.show()["displaced"]]
    assert set(appended) <= set("".join([file.read_text(), *kept]).split())
    assert [f"[{n}]" in file.read_text() for n in range(40)] == [not one.is_error for one in told]
    assert not all(one.is_error for one in told)


def test_two_runs_that_edit_one_file_lose_nothing(flow):
    file = flow.write("a.txt", "".join(f"<{name}{number}>\n" for name in "ab" for number in range(20)))

    def reply(request):
        word = f"{request.prompt}{request.turn}"
        return text("done") if request.turn == 20 else tool("Edit", **edit("a.txt", f"<{word}>", word)[1])

    flow.api.reply, script = reply, flow.script("await agent(args)")
    with flow.fork("run", script, "a", "--allow", "write") as one:
        with flow.fork("run", script, "b", "--allow", "write") as other:
            assert other.finish()[0] == 0
        assert one.finish()[0] == 0
    assert "<" not in file.read_text()


@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("shift_jis", "設定を読み込んで表示する"),
        ("shift_jis", "テスト"),
        ("gbk", "读取配置并显示"),
        ("euc_kr", "설정을 읽는다"),
        ("big5", "讀取設定並顯示"),
        ("iso2022_jp", "設定"),
        ("cp1251", "Настройки"),
    ],
)
def test_only_ascii_is_added_to_a_file_in_another_encoding(flow, codec, words):
    file = flow.write("a.c", f"// {words}\nint a = 1;\n".encode(codec))

    *refused, plain = flow.use_tools(
        [*(edit("a.c", "int", f"// {new}\nint") for new in (words, "é")), edit("a.c", "= 1", "= 2")],
        *("--allow", "write"),
    )

    assert all(one.is_error and "its encoding" in one.text for one in refused) and not plain.is_error
    assert file.read_bytes() == f"// {words}\nint a = 2;\n".encode(codec)


def test_half_of_a_character_is_never_replaced(flow):
    file = flow.write("a.c", data := "// テスト X\n".encode("shift_jis"))
    [told] = flow.use_tools([edit("a.c", "X", "Y", replace_all=True)], "--allow", "write")
    assert "inside a character" in told.text and file.read_bytes() == data


@pytest.mark.parametrize("words", ["“I’m here”", "«\u00a0À bientôt\u00a0»", "informação générée"])
def test_western_text_is_not_taken_for_another_encoding(flow, words):
    file = flow.write("a.txt", f"{words}\nold\n".encode("cp1252"))
    flow.use_tools([edit("a.txt", "old", "é")], "--allow", "write")
    assert file.read_text("cp1252") == f"{words}\né\n"
