"""The base class of every agent."""

from __future__ import annotations

import importlib
import os
import sys
import traceback
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from componentize_py_types import Err
from wit_world.imports import briefing, log
from wit_world.imports.types import Carrier, Finding, Report, Status

from . import _diff, _host, _review, _session, _web
from ._tools import Tool

WORKSPACE = "/workspace"
WORKER_STATUSES = (Status.DONE, Status.DONE_WITH_CONCERNS, Status.NEEDS_CONTEXT, Status.BLOCKED)

# The build keeps only the modules that are imported by its end, and Python loads these on first use.
CODECS = "ascii cp1252 idna latin_1 unicode_escape utf_16 utf_16_be utf_16_le utf_8_sig"
for _codec in CODECS.split():
    importlib.import_module(f"encodings.{_codec}")
importlib.import_module("_strptime")


class Agent(ABC):
    """One dispatch. Subclass it as `WitWorld` in `app.py`, and write `work`."""

    carrier: Carrier

    @abstractmethod
    def work(self) -> Report:
        """Does the task. An exception means that there is no verdict."""

    def run(self, carrier: Carrier) -> Report:
        """The host's entry point."""
        self.carrier = carrier
        try:
            # A relative entry would let the code under review be imported.
            sys.path[:] = [entry for entry in sys.path if os.path.isabs(entry)]
            if os.path.isdir(WORKSPACE):
                os.chdir(WORKSPACE)
            _web.install()
            return self.work()
        except _session.NoVerdict as error:
            raise Err(str(error)) from error
        except (Exception, SystemExit) as error:
            raise Err(traceback.format_exc()) from error

    def grants(self, capability: str) -> bool:
        """Whether a capability is in force. `model` is not, under `--offline`."""
        return capability in self.carrier.granted

    def setting(self, name: str) -> str:
        """A setting that `plugin.toml` declares, with the user's value."""
        return {entry.name: entry.value for entry in self.carrier.settings}[name]

    def note(self, text: str) -> None:
        """Adds a progress note to the event log."""
        log.note(text)

    def task_text(self) -> str:
        """The task's text, with the user's steers."""
        tasks = (document for document in self.carrier.documents if document.kind == "task")
        return "\n\n".join(briefing.read(document.name) for document in tasks)

    def changed_files(self) -> list[_host.history.ChangedFile]:
        """The files that the change touches. There are none if the carrier has no change."""
        change = self.carrier.change
        return _host.history.changed_files(change.pre_task_sha, change.head_sha) if change else []

    def added_lines(self) -> list[_diff.AddedLine]:
        """Every line of text that the change adds."""
        change = self.carrier.change
        return _diff.added(_review.fetch_diff(change, self.changed_files())) if change else []

    def verdict(self, summary: str, findings: Iterable[Finding] = ()) -> Report:
        """A report in the role's own statuses, which rejects at a severity of 40."""
        return _review.verdict(self.carrier, summary, list(findings))

    def review(
        self, prompt: str, *, findings: Iterable[Finding] = (), tools: Sequence[Tool] = ()
    ) -> Report:
        """Has the model review the change, in as many conversations as its size takes.

        `findings` are what the agent's own rules found. They alone decide if one of them rejects,
        or if there is no model.
        """
        return _review.review(self.carrier, prompt, list(findings), tools)

    def session(
        self,
        prompt: str,
        assignment: str,
        *,
        statuses: Sequence[Status] = WORKER_STATUSES,
        tools: Sequence[Tool] = (),
    ) -> Report:
        """Offers the model the tools that the capabilities allow, until it calls `finish`.

        `prompt` opens the system prompt, and `assignment` closes the first message.
        """
        return _session.run(self.carrier, prompt, assignment, statuses, tools)
