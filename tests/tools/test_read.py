import base64
import io
import os

from PIL import Image


def read(flow, *calls):
    return flow.use_tools([("Read", one if isinstance(one, dict) else {"file_path": one}) for one in calls])


def test_lines_are_numbered_and_can_be_paged(flow):
    flow.write("a.txt", "".join(f"line {number}\n" for number in range(1, 300_001)))
    flow.write("empty.txt", "")
    page = {"file_path": "a.txt", "limit": 2}
    start, middle, end, past, empty, negative = read(
        flow,
        "a.txt",
        {**page, "offset": 200_000},
        {**page, "offset": 300_000},
        {**page, "offset": 300_001},
        "empty.txt",
        {**page, "offset": -1},
    )
    assert start.text.startswith("     1\tline 1\n     2\tline 2\n")
    assert start.text.endswith("line 2000\n(Truncated: the file has more lines. Go on with offset 2001.)")
    assert middle.text.startswith("200000\tline 200000\n200001\tline 200001\n(")
    assert end.text == "300000\tline 300000"
    assert "ends before line 300001" in past.text
    assert "empty" in empty.text
    assert negative.is_error


def test_files_as_people_save_them_read_like_clean_ones(flow):
    content = "café €\n\nend\n"
    saved = [content.encode(codec) for codec in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")]
    saved += [content.replace("\n", "\r\n").encode("utf-16"), content.replace("\n", "\r").encode()]
    names = [flow.write(f"{number}.txt", data).name for number, data in enumerate(saved)]
    assert {one.text for one in read(flow, *names)} == {"     1\tcafé €\n     2\t\n     3\tend"}


def test_a_huge_line_is_cut_and_still_counts_as_one(flow):
    flow.write("a.js", "x" * 20_000_000 + "\nsecond\n")
    flow.write("wide.txt", ("y" * 1500 + "\n") * 100)
    whole, alone, wide = read(flow, "a.js", {"file_path": "a.js", "limit": 1}, "wide.txt")
    assert whole.text.startswith(f"     1\t{'x' * 2000} [line cut]\n     2\tsecond\n(")
    assert 40_000 < len(alone.text) < 51_000
    assert len(wide.text) < 51_000
    assert "Go on with offset 34" in wide.text


def test_what_is_not_text_is_a_clear_error_and_never_a_wait(flow):
    flow.write("a.bin", bytes(range(256)))
    flow.write("folder/a", "")
    os.mkfifo(flow.workspace / "pipe")
    (flow.workspace / "loop").symlink_to("loop")
    causes = {
        "a.bin": "binary",
        "folder": "folder",
        "pipe": "not a regular file",
        "loop": "symbolic links",
        "gone.txt": "does not exist",
        "a.bin/x": "does not exist",
        "a\0b": "not a path",
        "n" * 300: "cannot read",
    }
    for told, cause in zip(read(flow, *causes), causes.values(), strict=True):
        assert told.is_error
        assert cause in told.text


def test_images_come_as_images_within_the_apis_limits(flow):
    Image.new("RGB", (40, 30), "red").save(flow.workspace / "small.png", "JPEG")
    Image.new("RGB", (9000, 90), "red").save(flow.workspace / "wide.png")
    Image.frombytes("RGB", (1400, 1400), os.urandom(1400 * 1400 * 3)).save(flow.workspace / "heavy.png")
    flow.write("broken.png", (flow.workspace / "heavy.png").read_bytes()[:5000])
    *shown, broken = read(flow, "small.png", "wide.png", "heavy.png", "broken.png")
    sources = [one.images[0]["source"] for one in shown]
    images = [Image.open(io.BytesIO(base64.b64decode(source["data"]))) for source in sources]
    assert [image.size for image in images] == [(40, 30), (2000, 20), (1400, 1400)]
    assert [source["media_type"] for source in sources] == [Image.MIME[image.format] for image in images]
    assert len(sources[2]["data"]) < 5_000_000
    assert (broken.is_error, broken.images) == (True, [])
