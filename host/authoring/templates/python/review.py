"""The base class of reviewers. It needs the `history` capability."""

from collections.abc import Iterator
from dataclasses import dataclass

from wit_world.imports import history
from wit_world.imports.types import Change, Finding, Report, Status

from shim import AgentShim, report

IMPORTANT = 40
"""A finding of this severity or more sends the change back."""


@dataclass(frozen=True)
class AddedLine:
    """A line that the change adds, numbered as in the new file."""

    file: str
    number: int
    text: str


class Reviewer(AgentShim):
    """An agent that judges the commits in its carrier."""

    @property
    def change(self) -> Change:
        """The commits under review."""
        if self.carrier.change is None:
            raise ValueError("there is no change to review")
        return self.carrier.change

    @property
    def verdicts(self) -> tuple[Status, Status]:
        """How this role accepts, and how it rejects."""
        if self.carrier.role == "spec-reviewer":
            return Status.COMPLIANT, Status.NON_COMPLIANT
        return Status.APPROVED, Status.CHANGES_REQUESTED

    def diff(self, path: str | None = None) -> str:
        """The unified diff of one file, or of all."""
        return history.diff(self.change.pre_task_sha, self.change.head_sha, path)

    def added_lines(self) -> Iterator[AddedLine]:
        """Every line of text that the change adds."""
        for file in history.changed_files(self.change.pre_task_sha, self.change.head_sha):
            number: int | None = None
            for line in self.diff(file.path).split("\n"):
                if line.startswith("@@"):
                    number = int(line.split()[2].split(",")[0])
                elif number is not None and line.startswith(("+", " ")):
                    if line.startswith("+"):
                        yield AddedLine(file.path, number, line[1:])
                    number += 1

    def verdict(self, summary: str, findings: list[Finding]) -> Report:
        """Accepts the change unless a finding is important."""
        accept, reject = self.verdicts
        important = any(finding.severity >= IMPORTANT for finding in findings)
        return report(reject if important else accept, summary, findings)
