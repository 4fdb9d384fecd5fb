"""Runs a LangGraph of nodes that do nothing, and prints the seconds that invoking it took.

Usage: graph.py chain|fan-out sqlite|none NODES
"""

import sqlite3
import sys
import tempfile
import time
from typing import TypedDict

from langgraph.graph import END, START, StateGraph


class State(TypedDict):
    text: str


def main(shape: str, store: str, nodes: int) -> None:
    visits: list[str] = []

    def visit(state: State) -> dict[str, str]:
        visits.append(state["text"])
        return {}

    graph = StateGraph(State)
    names = [f"n{number}" for number in range(nodes)]
    for name in names:
        graph.add_node(name, visit)
    paths = [names] if shape == "chain" else [[name] for name in names]
    for path in paths:
        for before, after in zip([START, *path], [*path, END], strict=True):
            graph.add_edge(before, after)

    with tempfile.TemporaryDirectory() as folder:
        saver = None
        if store == "sqlite":
            # Here, so that a run with no checkpointer does not pay for the import.
            from langgraph.checkpoint.sqlite import SqliteSaver

            saver = SqliteSaver(
                sqlite3.connect(f"{folder}/db", check_same_thread=False)
            )
        compiled = graph.compile(checkpointer=saver)
        began = time.perf_counter()
        compiled.invoke(
            State(text="Nothing."),
            {"recursion_limit": 2 * nodes, "configurable": {"thread_id": "bench"}},
        )
        seconds = time.perf_counter() - began
    if len(visits) != nodes:
        sys.exit(f"{len(visits)} of {nodes} nodes ran")
    print(seconds)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
