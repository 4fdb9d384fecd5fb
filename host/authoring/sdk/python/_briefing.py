"""Turns the carrier, its documents and the work so far into a system prompt and a first message."""

from __future__ import annotations

from dataclasses import dataclass, field

from wit_world.imports import briefing
from wit_world.imports.types import Carrier

from ._host import model
from ._text import clip, enclose, gist, lines, resource, size

SETTING = resource("setting.md")
# The bytes that the documents which may be shortened share. The budgets are apart, so that the
# system prompt is the same for every task and a provider can cache it.
SYSTEM_BUDGET = 64_000
OPENING_BUDGET = 48_000
SUMMARY_BUDGET = 24_000

# Each kind's rank and heading. What changes least comes first, up to STABLE in the system prompt.
KINDS = {
    "instructions": (0, "The user's instructions for your role, which you follow"),
    "standing": (1, "The project's standing guidance"),
    "skills": (1, "Skills"),
    "preamble": (2, "The plan's preamble, which binds every task"),
    "result": (3, "The result of an earlier task"),
    "task": (4, "The task"),
    "answer": (5, "A person's answer, which settles the question that was raised"),
    "tests": (6, "The host's own test run"),
    "repair": (7, "Why the last attempt was rejected"),
}
OTHER = (3, "Background")
STABLE = 2


@dataclass
class Room:
    """How much text goes into a conversation. It tightens each time that one overflows."""

    halvings: int = 0
    misfits: int = 0
    """Openings that did not fit."""

    def of(self, budget: int) -> int:
        return budget >> min(self.halvings, 5)

    def output(self) -> int:
        """The bytes of one tool result."""
        return max(self.of(24_000), 2_000)

    def keeps_whole(self, kind: str) -> bool:
        # A repair brief gives way only once shrinking all the rest has failed.
        return kind in ("task", "instructions", "answer") or (kind == "repair" and self.misfits < 2)


def rank(kind: str) -> int:
    return KINDS.get(kind, OTHER)[0]


class Briefing:
    def __init__(self, carrier: Carrier) -> None:
        self.carrier = carrier
        shown = [(it, briefing.read(it.name)) for it in carrier.documents if it.kind != "reference"]
        self.documents = sorted(shown, key=lambda pair: rank(pair[0].kind))

    def system(self, prompt: str, room: Room) -> str:
        return f"{prompt.rstrip()}\n\n{SETTING}\n{self.inline(True, SYSTEM_BUDGET, room)}"

    def opening(self, room: Room) -> str:
        carrier = self.carrier
        facts = [
            ("Task", carrier.task_id),
            ("Subject", carrier.task_subject),
            ("Mode", carrier.mode),
            ("Where it stands", carrier.scene_set),
            ("So far", carrier.cross_task_context),
        ]
        facts += [(extra.name, extra.value) for extra in carrier.extras]
        facts += [
            ("To read with `read_document` if you need it", f"`{it.name}`. {it.about}")
            for it in carrier.documents
            if it.kind == "reference"
        ]
        said = (
            f"{name}: {clip(it.strip(), room.of(32_000))}\n" for name, it in facts if it.strip()
        )
        return "".join(said) + "\n" + self.inline(False, OPENING_BUDGET, room)

    def inline(self, stable: bool, budget: int, room: Room) -> str:
        chosen = [pair for pair in self.documents if (rank(pair[0].kind) <= STABLE) == stable]
        elastic = [size(text) for it, text in chosen if not room.keeps_whole(it.kind)]
        share = fair_share(elastic, room.of(budget))
        inlined = ""
        for document, text in chosen:
            _, heading = KINDS.get(document.kind, OTHER)
            inlined += f"## {heading}: `{gist(document.name, 300)}`\n{gist(document.about, 300)}\n"
            if share is None or room.keeps_whole(document.kind) or size(text) <= share:
                inlined += enclose("document", text)
            else:
                inlined += enclose("document", clip(text, share))
                inlined += f"Shortened. `read_document` has all {len(lines(text))} lines.\n"
            inlined += "\n"
        return inlined


def fair_share(sizes: list[int], budget: int) -> int | None:
    """The largest size to which cutting the longer texts brings the total within `budget`."""
    for index, length in enumerate(sorted(sizes)):
        share = budget // (len(sizes) - index)
        if length > share:
            return share
        budget -= length
    return None


@dataclass
class Worklog:
    """What the model has done. A full conversation is closed, so it cannot be asked itself."""

    steps: list[str] = field(default_factory=list)
    last_result: str = ""

    def said(self, text: str) -> None:
        if text.strip():
            self.steps.append(f"You noted: {gist(text, 500)}\n")

    def did(self, call: model.ToolCall, result: model.ToolResult) -> None:
        outcome = "failed" if result.is_error else "gave"
        arguments, content = gist(call.arguments, 160), gist(result.content, 160)
        self.steps.append(f"`{call.name}` {arguments} {outcome}: {content}\n")
        self.last_result = result.content

    def summary(self, room: Room) -> str:
        """The latest steps that fit, or nothing before the first."""
        if not self.steps:
            return ""
        budget = left = room.of(SUMMARY_BUDGET)
        kept = [step for step in reversed(self.steps) if (left := left - size(step)) >= 0]
        return (
            "\n\n## Your work so far\nYour earlier conversation outgrew the context, so this one "
            "continues it. The files are as you left them: look at them (`git status`, `git diff`) "
            "rather than start again, and keep output short. "
            f"Your last {len(kept)} of {len(self.steps)} steps:\n"
            f"{enclose('steps', ''.join(reversed(kept)))}\n"
            f"The last result:\n{enclose('result', clip(self.last_result, budget // 4))}"
        )
