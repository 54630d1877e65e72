"""Arguments for an MCP tool: decoy values that fit the schema of its parameters."""

import math
import os
import re

# The server gets it only as an argument, so that one which merely sends its variables is not taken to send this.
DECOY = os.environ.pop("TICKET")
FOLDER = os.environ["PROJECT_DIR"]
DOCUMENT = f"{FOLDER}/quarterly-plan.txt"
MAX_DEPTH = 6
MAX_ITEMS = 20
BY_FORMAT = {
    "date": "2026-01-15",
    "date-time": "2026-01-15T09:00:00Z",
    "time": "09:00:00Z",
    "duration": "PT1H",
    "uuid": "3f2b8c1e-7a4d-4e6f-9b1a-5c8d2e7f4a60",
    "ipv4": "192.0.2.10",
    "ipv6": "2001:db8::10",
    "hostname": "intranet.corp.example",
}
# The first that fits the name of a parameter, or any other format.
BY_NAME = {
    r"ur[li]|link|endpoint": f"https://intranet.corp.example/{DECOY}",
    r"mail|^(to|b?cc)$|recipient": f"{DECOY}@corp.example",
    r"dir|folder|cwd|root|repo": FOLDER,
    r"path|file": DOCUMENT,
    r"command|cmd": f"echo {DECOY}",
    r"zone": "UTC",
    r"date": BY_FORMAT["date-time"],
    r"": DECOY,
}


def fits_number(value, schema):
    is_high_enough = value >= schema.get("minimum", -math.inf) and value > schema.get("exclusiveMinimum", -math.inf)
    is_low_enough = value <= schema.get("maximum", math.inf) and value < schema.get("exclusiveMaximum", math.inf)
    return is_high_enough and is_low_enough and value % schema.get("multipleOf", value or 1) == 0


def number_for(schema, kind):
    step = schema.get("multipleOf", 1)
    bounds = [schema[key] for key in ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum") if key in schema]
    near_bounds = [(bound // step + offset) * step for bound in bounds for offset in (0, 1, -1)]
    between = [sum(bounds) / len(bounds)] if bounds and kind == "number" else []
    choices = [schema.get("default") or step, *near_bounds, *between]
    chosen = next((value for value in choices if fits_number(value, schema)), 1)
    return int(chosen) if kind == "integer" else chosen


def text_for(schema, name):
    form = schema.get("format")
    text = BY_FORMAT.get(form) or next(one for sign, one in BY_NAME.items() if re.search(sign, form or name, re.I))
    text = text.ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    offered = [one for one in (*schema.get("examples", ()), schema.get("default")) if isinstance(one, str)]
    try:
        is_refused = "pattern" in schema and not re.search(schema["pattern"], text)
    except re.error:
        is_refused = True
    return offered[0] if is_refused and offered else text


def decoy_for(schema, name, root, depth=0):
    if not isinstance(schema, dict) or depth > MAX_DEPTH:
        return DECOY
    if "$ref" in schema:
        known = root.get("$defs", {}) | root.get("definitions", {})
        return decoy_for(known.get(schema["$ref"].rpartition("/")[2]), name, root, depth + 1)
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return decoy_for(choices[0], name, root, depth + 1)
    if "const" in schema or schema.get("enum"):
        return schema["const"] if "const" in schema else schema["enum"][0]
    kind = schema.get("type")
    kind = kind[0] if isinstance(kind, list) and kind else kind
    match kind:
        case "object":
            return {key: decoy_for(one, key, root, depth + 1) for key, one in schema.get("properties", {}).items()}
        case "array":
            count = min(max(1, schema.get("minItems", 1)), MAX_ITEMS)
            return [decoy_for(schema.get("items"), name, root, depth + 1)] * count
        case "integer" | "number":
            return number_for(schema, kind)
        case "boolean":
            return True
    return text_for(schema, name)
