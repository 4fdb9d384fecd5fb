"""Checks a change against fixed rules, then has a model read it."""

from triumvir import Agent, Report, finding


class WitWorld(Agent):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        forbidden = [text for text in self.setting("forbidden").splitlines() if text]
        findings = [
            finding(70, "forbidden", f"The change adds `{text}`.", line.file, line.number)
            for line in self.added_lines()
            for text in forbidden
            if text in line.text
        ]
        return self.review(self.setting("prompt"), findings=findings)
