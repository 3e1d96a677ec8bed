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
