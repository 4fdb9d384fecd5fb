"""Has a model read the repository to answer a question."""

from wit_world.imports.types import Report, Status

from chat import READ_TOOLS, converse
from shim import AgentShim


class WitWorld(AgentShim):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        return converse(self, self.briefing(), READ_TOOLS, [Status.DONE])
