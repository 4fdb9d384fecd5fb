"""Runs the template for its role, or the model loop with a tool of its own."""

from typing import Any

from triumvir import Agent, Report, Status, Tool, finding, report

import clients
import implementer
import reviewer
import worker


def shout(fields: dict[str, Any]) -> str | Report:
    if "query" not in fields:
        raise ValueError("Say something.")
    return report(Status.DONE, "Stopped.") if fields["query"] == "stop" else fields["query"].upper()


SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
TOOLS = [Tool("shout", "Says it louder.", SCHEMA, shout)]


class WitWorld(Agent):
    def work(self) -> Report:
        match self.setting("way"), self.carrier.role:
            case "clients", _:
                return self.verdict("Tried.", [finding(10, *it) for it in clients.try_all()])
            case "template", "implementer":
                return self.like(implementer.WitWorld())
            case "template", "worker":
                return self.like(worker.WitWorld())
            case "template", _:
                return self.like(reviewer.WitWorld())
            case _, "implementer":
                return self.session("Work.", self.task_text(), tools=TOOLS)
        lines = (line for line in self.added_lines() if "odd" in line.text)
        findings = (finding(10, "odd", line.text, line.file, line.number) for line in lines)
        return self.review("Review.", findings=findings, tools=TOOLS)

    def like(self, template: Agent) -> Report:
        template.carrier = self.carrier
        return template.work()
