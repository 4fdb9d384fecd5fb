"""Has a model edit files and run commands until its task is done."""

from wit_world.imports import exec as commands
from wit_world.imports import workspace
from wit_world.imports.types import Report, Status

from chat import READ_TOOLS, Tool, converse
from shim import AgentShim


def write_file(path: str, contents: str) -> str:
    workspace.write(path, contents.encode())
    return f"wrote {path}"


def bash(command: str) -> str:
    outcome = commands.run(commands.Command(command, stdin=None, timeout_seconds=None))
    return f"{outcome.output}\n[exit status {outcome.status}] {outcome.stopped_by or ''}"


TOOLS = (
    *READ_TOOLS,
    Tool("write_file", "Creates or replaces a file.", ["path", "contents"], write_file),
    Tool("bash", "Runs a command in the repository, with no network.", ["command"], bash),
)


class WitWorld(AgentShim):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        return converse(self, self.briefing(), TOOLS, [Status.DONE, Status.DONE_WITH_CONCERNS])
