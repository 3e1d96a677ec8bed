"""What each release left in its folder here, and how today's flowrun is compared with that."""

import json
from pathlib import Path

HERE = Path(__file__).parent
SCRIPTS = HERE / "scripts"
RELEASES = sorted(path.name for path in HERE.glob("[0-9]*"))
_WIDTH = 110


def load(release, name):
    return json.loads((HERE / release / f"{name}.json").read_text())


def save(release, name, value):
    path = HERE / release / f"{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_laid_out(value) + "\n")


def _laid_out(value, indent="", key=""):
    """Keeps on one line whatever fits, so that the files can be read."""
    line = f"{indent}{key}{json.dumps(value, ensure_ascii=False)}"
    if len(line) < _WIDTH or not isinstance(value, dict | list) or not value:
        return line
    if isinstance(value, dict):
        ends, items = "{}", [(f"{json.dumps(name)}: ", item) for name, item in value.items()]
    else:
        ends, items = "[]", [("", item) for item in value]
    inner = ",\n".join(_laid_out(item, indent + "  ", name) for name, item in items)
    return f"{indent}{key}{ends[0]}\n{inner}\n{indent}{ends[1]}"


def differences(then, now, at="$"):
    """How `now` breaks what `then` promised.

    Any object may gain keys. A list under `choices` or `enum` may grow, one under `required` may shrink,
    and every other must keep its length and order.
    """
    if isinstance(then, dict) and isinstance(now, dict):
        found = [f"{at}.{key} is gone" for key in then if key not in now]
        for key in (key for key in then if key in now):
            found += differences(then[key], now[key], f"{at}.{key}")
        return found
    if isinstance(then, list) and isinstance(now, list):
        if at.endswith((".choices", ".enum")):
            return [f"{at} lost {item!r}" for item in then if item not in now]
        if at.endswith(".required"):
            return [f"{at} gained {item!r}" for item in now if item not in then]
        if len(then) == len(now):
            pairs = enumerate(zip(then, now, strict=True))
            return [one for index, pair in pairs for one in differences(*pair, f"{at}[{index}]")]
    same = then == now and json_type(then) == json_type(now)
    return [] if same else [f"{at} was {then!r:.200}, and is {now!r:.200}"]


def json_type(value):
    names = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
    return "null" if value is None else names[type(value)]


def shape(*values, opaque=()):
    """Each path in these JSON values, with the types found there. Keys in `opaque` are not entered."""
    types = {}

    def visit(value, at):
        types.setdefault(at, set()).add(json_type(value))
        if isinstance(value, dict) and at.rpartition(".")[2] not in opaque:
            for key, item in value.items():
                visit(item, f"{at}.{key}")
        elif isinstance(value, list):
            for item in value:
                # Items of different kinds have different keys, and none may stand in for another.
                kind = item.get("type") or item.get("kind") if isinstance(item, dict) else None
                visit(item, f"{at}[{kind or ''}]")

    for value in values:
        visit(value, "")
    return {at.removeprefix(".") or "(top)": " or ".join(sorted(types[at])) for at in sorted(types)}
