"""The tools through which a model looks at the worktree and changes it."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from componentize_py_types import Err
from wit_world.imports import briefing
from wit_world.imports.types import Carrier, Report

from . import _calls, _edit, _host
from ._calls import CATALOG, Failed, Fields, Malformed, flag, number
from ._host import mcp, model, skills, workspace
from ._text import clip, head, is_crlf, lines, size, to_crlf

# A coding CLI puts a prefix of its own before a name, which must then still be within 64.
NAME_CHARS = 44
INTERRUPTED = (
    "The host was stopped while this command ran, and has now resumed. The command may have run in "
    "part, in full or not at all, and was not repeated. Check the state of the files before you run "
    "it again."
)


@dataclass(frozen=True)
class Tool:
    """A tool that an agent offers the model beside the usual ones."""

    name: str
    description: str
    schema: Mapping[str, Any]
    """A JSON Schema for the arguments."""
    call: Callable[[dict[str, Any]], str | Report]
    """Its text, or its exception's, goes to the model. A report ends the session."""


class Toolbox:
    def __init__(self, carrier: Carrier, own: Sequence[Tool]) -> None:
        has_skills = any(document.kind == "skills" for document in carrier.documents)
        self.carrier = carrier
        self.specs = {
            spec["name"]: spec
            for spec in CATALOG["tools"]
            if set(spec["needs"]) <= set(carrier.granted)
            and (has_skills or spec["name"] != "skill")
        }
        self.mcp = fit_names(mcp.list_tools() if "mcp" in carrier.granted else [])
        self.own = {tool.name: tool for tool in own}
        self.budget = 0
        """The bytes of one result."""

    def offered(self) -> list[model.Tool]:
        usual = [
            _calls.describe(name, spec["description"], spec["properties"], spec["required"])
            for name, spec in self.specs.items()
        ]
        served = [model.Tool(name, it.description, it.schema) for name, it in self.mcp.items()]
        own = [
            model.Tool(it.name, it.description, json.dumps(it.schema)) for it in self.own.values()
        ]
        return usual + served + own

    def may_change(self, call: model.ToolCall) -> bool:
        return call.name in self.own or call.name.lower() in ("write", "edit")

    def call(self, call: model.ToolCall) -> str | Report:
        """Raises `Failed`, with the text for the model."""
        if tool := self.own.get(call.name):
            fields = _calls.arguments(call, tool.schema.get("properties", ()))
            try:
                return tool.call(fields)
            except Exception as error:
                raise Failed(_host.describe(error) or type(error).__name__) from error
        try:
            if call.name in self.mcp:
                return self.call_mcp(self.mcp[call.name].name, _calls.raw_arguments(call))
            return self.call_usual(call.name.lower(), _calls.arguments(call))
        except Err as error:
            raise Failed(_host.describe(error)) from error

    def call_mcp(self, name: str, fields: Fields) -> str:
        outcome = mcp.call(name, _calls.to_json(fields))
        if outcome.is_error:
            raise Failed(clip(outcome.content, self.budget))
        return clip(outcome.content, self.budget)

    def call_usual(self, name: str, fields: Fields) -> str:
        def text(field: str) -> str:
            if isinstance(value := fields.get(field), str):
                return value
            raise Malformed(f"`{field}` is required, as a string.")

        def optional(field: str) -> str | None:
            return value or None if isinstance(value := fields.get(field), str) else None

        match name if name in self.specs else None:
            case "bash":
                return self.bash(text("command"), number(fields.get("timeout_seconds")) or None)
            case "read":
                return self.show(read(text("path")), fields)
            case "list":
                folder = optional("path") or ""
                listing = workspace.list_files("" if folder in (".", "./") else folder)
                return self.rows(listing.paths, listing.truncated)
            case "search":
                found = workspace.search(text("pattern"), optional("glob"))
                return self.rows([hit_row(hit) for hit in found.hits], found.truncated)
            case "write":
                return self.write(text("path"), text("content"))
            case "edit":
                path, old, new = text("path"), text("old"), text("new")
                edited, places = _edit.replace(read(path), old, new, flag(fields.get("all")))
                workspace.write(path, edited.encode())
                return f"Edited {path} at line {places}."
            case "read_document":
                if text("name") not in (document.name for document in self.carrier.documents):
                    raise Failed("The briefing has no document of that name.")
                return self.show(briefing.read(text("name")), fields)
            case "skill":
                return self.show(skills.read(text("name"), optional("path")), fields)
        names = ", ".join([*self.specs, *self.mcp, "finish"])
        raise Malformed(f"You have no such tool. Yours are {names}.")

    def bash(self, script: str, timeout_seconds: int | None) -> str:
        try:
            outcome = _host.exec.run(_host.exec.Command(script, None, timeout_seconds))
        except Err as error:
            if _host.case(error) == "interrupted":
                raise Failed(f"{INTERRUPTED} ({_host.message(error)})") from error
            raise
        stopped = "" if outcome.stopped_by is None else f" (stopped: {outcome.stopped_by})"
        return f"exit status {outcome.status}{stopped}\n{clip(outcome.output, self.budget)}"

    def show(self, text: str, fields: Fields) -> str:
        """The lines in the call's range that fit, numbered."""
        rows = lines(text)
        start = number(fields.get("start_line")) or 1
        end = min(number(fields.get("end_line")) or len(rows), len(rows))
        if not rows:
            return "It is empty."
        if start > end:
            raise Failed(f"That range is empty. The last line is {len(rows)}.")
        shown, used = [], 0
        for place, row in enumerate(rows[start - 1 : end], start):
            if place > start and used + size(row) > self.budget:
                shown.append(f"[Of {len(rows)} lines. Go on with start_line {place}.]")
                break
            shown.append(f"{place}\t{clip(row, self.budget)}\n")
            used += size(shown[-1])
        return "".join(shown)

    def rows(self, rows: list[str], truncated: bool) -> str:
        if not rows and not truncated:
            return "None."
        more = "\n[There are more. Ask for less.]" if truncated else ""
        return clip("\n".join(rows), self.budget) + more

    def write(self, path: str, content: str) -> str:
        try:
            crlf = "read" in self.carrier.granted and is_crlf(read(path))
        except (Err, Failed):
            crlf = False
        data = (to_crlf(content) if crlf else content).encode()
        workspace.write(path, data)
        return f"Wrote {path} ({len(data)} bytes)."


def read(path: str) -> str:
    try:
        return workspace.read(path).decode()
    except UnicodeDecodeError as error:
        raise Failed(f"{path} is not UTF-8 text.") from error


def hit_row(hit: workspace.Hit) -> str:
    """As it is in the file, so that it can be quoted to `edit`."""
    start = head(hit.text, 300)
    return f"{hit.path}:{hit.line}:{start}{'' if start == hit.text else '…'}"


def fit_names(tools: list[mcp.Tool]) -> dict[str, mcp.Tool]:
    """MCP tools, under names that every model API takes."""
    named: dict[str, mcp.Tool] = {}
    for index, tool in enumerate(tools):
        name = re.sub("[^A-Za-z0-9-]", "_", tool.name.replace(".", "__", 1))
        if len(name) > NAME_CHARS or name in named:
            name = f"{name[: NAME_CHARS - 5]}__{index}"
        named[name] = tool
    return named
