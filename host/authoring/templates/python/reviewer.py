"""Checks a change against fixed rules, then has a model read it."""

from wit_world.imports.types import Finding, Report

from chat import READ_TOOLS, converse
from review import Reviewer


class WitWorld(Reviewer):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        forbidden = [text for text in self.setting("forbidden").splitlines() if text]
        findings = [
            Finding(70, "forbidden", line.file, line.number, f"adds `{text}`", suggestion=None)
            for line in self.added_lines()
            for text in forbidden
            if text in line.text
        ]
        if findings:
            return self.verdict("The change adds forbidden text.", findings)
        if not self.granted("model"):
            return self.verdict("Checked by rules only.", self.carrier.host_findings)
        task = f"{self.briefing()}\n\n## The diff\n{self.diff()}"
        return converse(self, task, READ_TOOLS, self.verdicts)
