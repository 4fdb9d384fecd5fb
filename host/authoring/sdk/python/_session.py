"""The model loop: brief the model, run its calls, and end on its `finish`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from componentize_py_types import Err
from wit_world.imports import log
from wit_world.imports.types import Carrier, Report, Status

from . import _finish, _host
from ._briefing import Briefing, Room, Worklog
from ._calls import Failed, Malformed
from ._host import model
from ._text import gist
from ._tools import Tool, Toolbox

CORRECTIONS = 3
"""Unusable replies in a row that are answered with a correction."""
REPEATS_WARNED, REPEATS_ENDED = 4, 8
"""Identical replies in a row after which the model is warned, and after which it is ended."""
CONVERSATIONS = 8
OPENINGS = 3
"""Openings, each smaller than the last, that may fail to fit."""

LOST_CHANGE = (
    "A change in the same reply failed, so this was not accepted. See to that, then call `finish` "
    "again."
)


class NoVerdict(Exception):
    """The session ended without a report."""


class TooLarge(NoVerdict):
    """The first message does not fit the model, even with the documents shrunk."""


@dataclass
class Answer:
    """What the model is sent next."""

    results: list[model.ToolResult]
    text: str | None
    flaw: str | None
    """What made the reply unusable, if something did."""


def must_rule(carrier: Carrier) -> bool:
    """Whether the host asks for a ruling on a changed expectation."""
    return any(extra.name == "ruling_needed" for extra in carrier.extras)


def run(
    carrier: Carrier, prompt: str, assignment: str, statuses: Sequence[Status], own: Sequence[Tool]
) -> Report:
    worklog, watch, room = Worklog(), Watch(), Room()
    try:
        briefing, toolbox = Briefing(carrier), Toolbox(carrier, own)
        tools = [*toolbox.offered(), _finish.tool(statuses, must_rule(carrier))]
        for _ in range(CONVERSATIONS):
            toolbox.budget = room.output()
            with model.Conversation.open(briefing.system(prompt, room), tools) as conversation:
                opening = briefing.opening(room) + assignment + worklog.summary(room)
                reply = conversation.send([], opening)
                if reply.stop == model.Stop.CONTEXT_FULL:
                    room.misfits += 1
                    room.halvings += 1
                if room.misfits == OPENINGS:
                    raise TooLarge(
                        "the task does not fit the model's context even with its documents "
                        "shortened; split the task, or use a model with a larger context"
                    )
                while reply.stop != model.Stop.CONTEXT_FULL:
                    answer = correction(reply) or turn(reply, statuses, toolbox, worklog)
                    if isinstance(answer, Report):
                        return answer
                    watch.observe(reply, answer)
                    reply = conversation.send(answer.results, answer.text)
            room.halvings += 1
            log.note("The model's context is full; going on from a summary.")
    except Err as error:
        raise NoVerdict(_host.message(error)) from error
    raise NoVerdict(
        f"the model's context filled up {CONVERSATIONS} times; split the task, or use a model with "
        "a larger context"
    )


def turn(
    reply: model.Reply, statuses: Sequence[Status], toolbox: Toolbox, worklog: Worklog
) -> Answer | Report:
    worklog.said(reply.text)
    results = [model.ToolResult(call.id, "", is_error=True) for call in reply.calls]
    flaw = conclusion = refusal = None
    acted = lost_change = False
    for call, result in zip(reply.calls, results, strict=True):
        # Its answer is known only once the other calls have run.
        if call.name == _finish.NAME:
            continue
        try:
            outcome = toolbox.call(call)
            if isinstance(outcome, Report):
                conclusion = conclusion or outcome
            else:
                result.content, result.is_error, acted = outcome, False, True
        except Failed as error:
            result.content = str(error)
            lost_change |= toolbox.may_change(call)
            if isinstance(error, Malformed):
                flaw = f"it called `{call.name}` with {gist(call.arguments, 300)} ({error})"
            else:
                acted = True
        worklog.did(call, result)
    if conclusion:
        return conclusion
    try:
        if report := _finish.verdict(reply.calls, statuses):
            if not lost_change:
                return report
            refusal = LOST_CHANGE
    except Malformed as error:
        refusal = str(error)
    if refusal is None:
        return Answer(results, None, None if acted else flaw)
    for call, result in zip(reply.calls, results, strict=True):
        if call.name == _finish.NAME:
            result.content = refusal
    return Answer(results, None, f"its `finish` was refused ({refusal})")


def correction(reply: model.Reply) -> Answer | None:
    """The answer to a reply that holds no call to run."""
    if reply.stop == model.Stop.CUT_OFF:
        advice = (
            "Your reply hit the output limit, so none of its calls ran. Say less and take smaller "
            "steps; build a long file in several pieces."
        )
        return Answer([], advice, "its reply was cut off at the output limit")
    if reply.stop == model.Stop.REFUSED:
        advice = (
            "That reply was declined and nothing ran. Go on if you can. If this is work that you "
            "will not do, call `finish` with the status `blocked` and say why."
        )
        return Answer([], advice, "it refused to answer")
    if not reply.calls:
        advice = (
            "Your reply called no tool. Nobody reads prose here, and it carries no verdict. Go on "
            "with a tool call, or call `finish` if you are through."
        )
        return Answer([], advice, "it replied without calling a tool")
    return None


@dataclass
class Watch:
    """Ends a model that is getting nowhere."""

    flaws: int = 0
    last_words: str = ""
    last_calls: list[tuple[str, str]] = field(default_factory=list)
    repeats: int = 0

    def observe(self, reply: model.Reply, answer: Answer) -> None:
        if answer.flaw:
            self.flaws += 1
            if reply.text.strip():
                self.last_words = f". It said: {gist(reply.text, 600)}"
            if self.flaws > CORRECTIONS:
                why = answer.flaw + self.last_words
                raise NoVerdict(f"the model gave no verdict after {CORRECTIONS} corrections: {why}")
            return
        self.flaws, self.last_words = 0, ""

        calls = [(call.name, call.arguments) for call in reply.calls]
        self.repeats = self.repeats + 1 if calls == self.last_calls else 1
        self.last_calls = calls
        same = f"the same call {self.repeats} times in a row"
        if self.repeats >= REPEATS_ENDED:
            name, arguments = calls[0]
            raise NoVerdict(f"the model made {same}: `{name}` with {gist(arguments, 300)}")
        if self.repeats >= REPEATS_WARNED:
            answer.text = (
                f"You have made {same}, and at {REPEATS_ENDED} you will be stopped. Try something "
                "else, or call `finish`."
            )
