"""Drives every tool of `triumvir mcp` with the official client, in the demo's repository."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters
from mcp.types import TextContent

TOOLS = "draft plan run status show steer stop resume merge discard review dispatch"
WAIT = 600
steps: list[str | None] = []


async def hear(progress: float, total: float | None, message: str | None) -> None:
    steps.append(message)


async def expect(client: Client, words: str, tool: str, **arguments: object) -> None:
    result = await client.call_tool(tool, arguments, progress_callback=hear)
    [block] = result.content
    assert isinstance(block, TextContent), block
    assert words in block.text, f"{tool}: no {words!r} in {block.text}"
    assert result.is_error == words.startswith("error"), result
    assert result.is_error or result.structured_content["version"] == 1, result


async def main(program: str, mode: str) -> None:
    server = StdioServerParameters(command=program, args=["mcp"], env=dict(os.environ))
    run = {"file": "plan.md", "offline": True}
    async with Client(server, mode=mode) as client:
        listed = await client.list_tools()
        assert [tool.name for tool in listed.tools] == TOOLS.split()
        await expect(client, "to do", "plan", file="plan.md")
        await expect(client, "error: cannot read", "plan", file="none.md")
        await expect(client, "RUNNING", "run", id="left", wait_seconds=0, **run)

    async with Client(server, mode=mode) as client:
        await expect(client, "DONE", "status", id="left", wait_seconds=WAIT)
        steps.clear()
        await expect(client, "DONE", "run", id="watched", wait_seconds=WAIT, **run)
        assert steps, "the run reported no progress"
        await expect(client, "DONE", "resume", id="watched", wait_seconds=WAIT)
        await expect(client, "iter/left", "show", id="left")
        await expect(client, "error: iteration", "steer", id="left", text="More")
        await expect(client, "not running", "stop", id="left")
        quick = {"offline": True, "wait_seconds": WAIT}
        await expect(client, "1 task", "draft", idea="Add lids", out="lids.md", **quick)
        await expect(client, "Hello", "dispatch", agent="echo", task="Hello", **quick)
        await expect(client, "PASSED", "review", range="main..iter/left", **quick)
        await expect(client, "saved at", "discard", id="watched")
        await expect(client, "main", "merge", id="left", wait_seconds=WAIT)
        await expect(client, "MERGED", "status")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
