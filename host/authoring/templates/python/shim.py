"""The base class of every agent."""

import traceback
from abc import ABC, abstractmethod
from collections.abc import Sequence

from componentize_py_types import Err
from wit_world.imports import briefing, log
from wit_world.imports.types import Carrier, Finding, Report, Status


class AgentShim(ABC):
    """One dispatch. Subclass it as `WitWorld` in `app.py`, and write `work`."""

    carrier: Carrier

    @abstractmethod
    def work(self) -> Report:
        """Does the task. An exception means that there is no verdict."""

    def run(self, carrier: Carrier) -> Report:
        """The host's entry point."""
        self.carrier = carrier
        try:
            return self.work()
        except Exception as error:
            raise Err(traceback.format_exc()) from error

    def granted(self, capability: str) -> bool:
        """Whether a capability is in force. `model` is not, under `--offline`."""
        return capability in self.carrier.granted

    def setting(self, name: str) -> str:
        """A setting that `plugin.toml` declares, with the user's value."""
        return {entry.name: entry.value for entry in self.carrier.settings}[name]

    def note(self, text: str) -> None:
        """Adds a progress note to the event log."""
        log.note(text)

    def briefing(self) -> str:
        """The task and all that came with it, as text for a model."""
        carrier = self.carrier
        parts = [f"# {carrier.task_subject}", carrier.scene_set, carrier.cross_task_context]
        parts += [f"## {extra.name}\n{extra.value}" for extra in carrier.extras]
        parts += [f"## {item.about}\n{briefing.read(item.name)}" for item in carrier.documents]
        parts += [f"Found by the host: {found.message}" for found in carrier.host_findings]
        parts += [f"Found earlier: {found.message}" for found in carrier.earlier_findings]
        return "\n\n".join(part for part in parts if part)


def report(status: Status, summary: str, findings: Sequence[Finding] = ()) -> Report:
    """A report with no concerns, debt or outputs."""
    return Report(
        status, summary, list(findings), concerns=[], debt=[], expects_red=False, outputs=[]
    )
