"""A JSON Schema as a promise."""

import json


def contract(schema):
    """Without its prose. `required` is always there, so that a first required property is noticed."""
    kept = {key: value for key, value in schema.items() if key not in ("description", "title", "$schema")}
    if "default" in kept:
        # As text, since a default must not gain keys either.
        kept["default"] = json.dumps(kept["default"], sort_keys=True)
    if "type" in kept:
        kinds = kept["type"]
        kept["type"] = {"choices": kinds if isinstance(kinds, list) else [kinds]}
    if "items" in kept:
        kept["items"] = contract(kept["items"])
    if "properties" in kept:
        kept["properties"] = {name: contract(part) for name, part in kept["properties"].items()}
        kept.setdefault("required", [])
    for key in kept.keys() & {"anyOf", "oneOf", "allOf"}:
        kept[key] = list(map(contract, kept[key]))
    for key in kept.keys() & {"$defs"}:
        kept[key] = {name: contract(part) for name, part in kept[key].items()}
    return kept
