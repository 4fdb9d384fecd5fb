"""Has a model read the repository to answer a question."""

from triumvir import Agent, Report


class WitWorld(Agent):
    """The agent. The build looks for a class of this name."""

    def work(self) -> Report:
        assignment = "Answer the question in the summary of `finish`."
        return self.session(self.setting("prompt"), assignment)
