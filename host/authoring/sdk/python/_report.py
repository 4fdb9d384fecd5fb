"""Builders for reports and findings."""

from collections.abc import Iterable

from wit_world.imports.types import Finding, Report, Status

MINOR, IMPORTANT, CRITICAL = 20, 60, 90


def finding(
    severity: int,
    kind: str,
    message: str,
    file: str | None = None,
    line: int | None = None,
    suggestion: str | None = None,
) -> Finding:
    """One thing that is wrong. Under 40 it is minor, and from 85 to 100 critical."""
    return Finding(severity, kind, file, line, message, suggestion)


def report(status: Status, summary: str, findings: Iterable[Finding] = ()) -> Report:
    """A report with no concerns, debt or outputs."""
    return Report(status, summary, list(findings), [], [], expects_red=False, outputs=[])


def band(found: Finding) -> str:
    return "minor" if found.severity < 40 else "important" if found.severity < 85 else "critical"


def list_item(found: Finding) -> str:
    """The finding as an item of a Markdown list."""
    line = "" if found.line is None else f"{found.line}:"
    place = "" if found.file is None else f" {found.file}:{line}"
    advice = "" if found.suggestion is None else f" Suggested: {found.suggestion}"
    return f"- [{band(found)}, {found.kind}]{place} {found.message}{advice}\n"
