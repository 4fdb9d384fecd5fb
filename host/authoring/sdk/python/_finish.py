"""The `finish` tool: lenient about the shape of a report, strict about its verdict."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from wit_world.imports.types import Entry, Finding, Report, Status

from . import _calls
from ._calls import CATALOG, Malformed, flag, number
from ._host import model
from ._report import CRITICAL, IMPORTANT, MINOR, finding

NAME = "finish"
RATINGS = {
    **dict.fromkeys(["minor", "low", "nit", "info", "suggestion"], MINOR),
    **dict.fromkeys(["important", "major", "medium", "high", "error"], IMPORTANT),
    **dict.fromkeys(["critical", "blocker"], CRITICAL),
}
REJECTIONS = (Status.NON_COMPLIANT, Status.CHANGES_REQUESTED, Status.BLOCKED)


def tool(statuses: Sequence[Status], must_rule: bool) -> model.Tool:
    spec = CATALOG["finish"]
    status = {"type": "string", "enum": [status.name.lower() for status in statuses]}
    ruling = {"ruling": spec["ruling"]} if must_rule else {}
    properties = {"status": status, **spec["properties"], **ruling}
    return _calls.describe(NAME, spec["description"], properties, ["status", "summary", *ruling])


def verdict(calls: list[model.ToolCall], statuses: Sequence[Status]) -> Report | None:
    """The report in a reply's `finish` calls, if it has any. Raises `Malformed`."""
    last = None
    for report in (parse(call, statuses) for call in calls if call.name == NAME):
        if last and last.status != report.status:
            raise Malformed("Your `finish` calls disagree. Call it once, with one status.")
        last = report
    return last


def parse(call: model.ToolCall, statuses: Sequence[Status]) -> Report:
    fields = _calls.arguments(call)
    named = {status.name.lower(): status for status in statuses}
    status = named.get(word(str(fields.get("status"))))
    if status is None:
        quoted = ",".join(f'"{name}"' for name in named)
        raise Malformed(f"In your role, `status` must be one of {quoted}.")
    unrated = IMPORTANT if status in REJECTIONS else MINOR
    ruling = text(fields.get("ruling"))
    return Report(
        status,
        text(fields.get("summary")) or "",
        findings=[
            it for item in items(fields.get("findings")) if (it := to_finding(item, unrated))
        ],
        concerns=[line for item in items(fields.get("concerns")) if (line := text(item))],
        debt=[line for item in items(fields.get("debt")) if (line := text(item))],
        expects_red=flag(fields.get("expects_red")),
        outputs=[Entry("ruling", word(ruling))] if ruling else [],
    )


def word(said: str) -> str:
    return said.strip().lower().replace("-", "_").replace(" ", "_")


def items(value: object) -> list[object]:
    """A list, a list that was sent as a string of JSON, or one item."""
    parsed = value
    if isinstance(value, str):
        with suppress(Malformed):
            parsed = _calls.from_json(value)
    return parsed if isinstance(parsed, list) else [value]


def text(value: object) -> str | None:
    if value is None:
        return None
    return (value.strip() if isinstance(value, str) else _calls.to_json(value)) or None


def to_finding(item: object, unrated: int) -> Finding | None:
    fields = item if isinstance(item, dict) else {}

    def first(*names: str) -> str | None:
        return next((found for name in names if (found := text(fields.get(name)))), None)

    message = first("message", "description", "issue", "text", "summary", "title") or text(item)
    if message is None:
        return None
    rating = fields.get("severity")
    severity = RATINGS.get(str(rating).lower(), number(rating))
    return finding(
        unrated if severity is None else min(severity, 100),
        fields["kind"] if fields.get("kind") in ("warning", "incomplete-proof") else "review",
        message,
        first("file", "path"),
        number(fields.get("line")) or None,
        first("suggestion", "fix"),
    )
