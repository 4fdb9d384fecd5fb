"""Has a model edit files and run commands until its task is done."""

from triumvir import Agent, Report


class WitWorld(Agent):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        return self.session(self.setting("prompt"), "Carry out the task, then call `finish`.")
