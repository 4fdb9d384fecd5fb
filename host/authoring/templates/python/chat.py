"""A model that works with tools until it calls `finish`. It needs `model` and `read`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from componentize_py_types import Err
from wit_world.imports import model, workspace
from wit_world.imports.types import Finding, Report, Status

from shim import AgentShim, report

MAX_TURNS = 60


@dataclass(frozen=True)
class Tool:
    """Something that the model may call. `run` gets one string for each parameter."""

    name: str
    description: str
    parameters: Sequence[str]
    run: Callable[..., str]

    def offer(self) -> model.Tool:
        """The tool as the model sees it."""
        properties = {name: {"type": "string"} for name in self.parameters}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        return model.Tool(self.name, self.description, json.dumps(schema))


def _read_file(path: str) -> str:
    return workspace.read(path).decode(errors="replace")


def _list_files(folder: str) -> str:
    listing = workspace.list_files(folder)
    return "\n".join(listing.paths) + ("\n(and more)" if listing.truncated else "")


def _search(pattern: str) -> str:
    found = workspace.search(pattern, None)
    lines = (f"{hit.path}:{hit.line}: {hit.text}" for hit in found.hits)
    return "\n".join(lines) + ("\n(and more)" if found.truncated else "")


READ_TOOLS = (
    Tool("read_file", "Reads a file.", ["path"], _read_file),
    Tool("list_files", "Lists the files under a folder; '' is the root.", ["folder"], _list_files),
    Tool("search", "Finds the lines that match a regular expression.", ["pattern"], _search),
)


def _finish_tool(statuses: dict[str, Status]) -> model.Tool:
    finding = {
        "type": "object",
        "properties": {
            "severity": {"type": "integer", "minimum": 0, "maximum": 100},
            "message": {"type": "string"},
            "file": {"type": "string"},
            "line": {"type": "integer", "minimum": 1},
        },
        "required": ["severity", "message"],
    }
    schema = {
        "type": "object",
        "properties": {
            "status": {"type": "string", "enum": list(statuses)},
            "summary": {"type": "string"},
            "findings": {"type": "array", "items": finding},
        },
        "required": ["status", "summary"],
    }
    return model.Tool("finish", "Gives your answer and ends the work.", json.dumps(schema))


def _finish(text: str, statuses: dict[str, Status]) -> Report:
    arguments = dict(json.loads(text))
    findings = [
        Finding(
            severity=max(0, min(100, int(item["severity"]))),
            kind="review",
            message=str(item["message"]),
            file=str(item["file"]) if item.get("file") else None,
            line=max(1, min(2**32 - 1, int(item["line"]))) if item.get("line") else None,
            suggestion=None,
        )
        for item in arguments.get("findings") or []
    ]
    return report(statuses[arguments["status"]], str(arguments["summary"]), findings)


def converse(
    agent: AgentShim, task: str, tools: Sequence[Tool], answers: Sequence[Status]
) -> Report:
    """Has the model do `task`, and finish with one of `answers` or say why it cannot."""
    if not agent.granted("model"):
        return report(Status.BLOCKED, "This agent needs a model.")
    statuses = {s.name.lower(): s for s in (*answers, Status.NEEDS_CONTEXT, Status.BLOCKED)}
    by_name = {tool.name: tool for tool in tools}
    offered = [*(tool.offer() for tool in tools), _finish_tool(statuses)]
    conversation = model.Conversation.open(agent.setting("prompt"), offered)
    reply = conversation.send([], task)
    for _ in range(MAX_TURNS):
        if reply.stop in (model.Stop.REFUSED, model.Stop.CONTEXT_FULL):
            raise RuntimeError(f"the model stopped: {reply.stop.name.lower()}")
        results = []
        for call in reply.calls:
            agent.note(f"calling {call.name}")
            try:
                if call.name == "finish":
                    return _finish(call.arguments, statuses)
                tool, arguments = by_name[call.name], json.loads(call.arguments)
                output = tool.run(*(str(arguments[name]) for name in tool.parameters))
                results.append(model.ToolResult(call.id, output, is_error=False))
            except (Err, KeyError, TypeError, ValueError) as error:
                results.append(model.ToolResult(call.id, repr(error), is_error=True))
        reply = conversation.send(results, None if results else "Call a tool, or finish.")
    raise RuntimeError(f"the model did not finish in {MAX_TURNS} turns")
