"""Describes tools to a model, and reads its calls in the shapes that models give them."""

from __future__ import annotations

import json
from collections.abc import Container, Mapping
from typing import Any

from ._host import model
from ._text import resource

CATALOG = json.loads(resource("tools.json"))
LARGEST_NUMBER = 2**32 - 1

Fields = dict[str, Any]


class Failed(Exception):
    """The call was sound and did not succeed."""


class Malformed(Failed):
    """The call itself was wrong."""


def describe(
    name: str, about: str, properties: Mapping[str, Any], required: list[str]
) -> model.Tool:
    schema = {"type": "object", "properties": properties, "required": required}
    return model.Tool(name, about, json.dumps(schema))


def to_json(value: object) -> str:
    return json.dumps(
        value, allow_nan=False, ensure_ascii=False, separators=(",", ":"), sort_keys=True
    )


def from_json(text: str) -> object:
    try:
        value = json.loads(text)
        # Python's reader lets NaN and half a surrogate pair through.
        to_json(value).encode()
    except (ValueError, RecursionError) as error:
        raise Malformed(f"The arguments are not valid JSON: {error}.") from error
    return value


def raw_arguments(call: model.ToolCall) -> Fields:
    """As the model wrote them."""
    value = from_json(call.arguments.strip() or "{}")
    # Some models encode the object twice.
    if isinstance(value, str):
        value = from_json(value)
    if not isinstance(value, dict):
        raise Malformed("The arguments must be a JSON object.")
    return value


def arguments(call: model.ToolCall, declared: Container[str] = ()) -> Fields:
    """With our names for those that models bring from other agents' tools."""
    fields = raw_arguments(call)
    for usual, name in CATALOG["aliases"].items():
        if usual in fields and usual not in declared:
            fields.setdefault(name, fields.pop(usual))
    return fields


def flag(value: object) -> bool:
    """A truth value, also when it comes as a string."""
    return value is True or value == "true"


def number(value: object) -> int | None:
    """A whole number, also when it comes as a string."""
    if isinstance(value, str):
        digits = value.strip().removeprefix("+")
        sound = digits.isascii() and digits.isdigit() and float(digits) <= LARGEST_NUMBER
        return int(float(digits)) if sound else None
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(min(max(value, 0), LARGEST_NUMBER))
    return None
