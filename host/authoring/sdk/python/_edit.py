"""Exact-match editing, with errors that show the model how to get it right."""

import re
from itertools import islice

from ._calls import Failed
from ._text import clip, is_crlf, lines, to_crlf


def replace(text: str, old: str, new: str, everywhere: bool) -> tuple[str, str]:
    """`text` with `old` replaced by `new`, and the lines on which that happened."""
    if not old:
        raise Failed("`old` is empty. To create a file or replace all of it, use `write`.")
    if old == new:
        raise Failed("`old` and `new` are the same, so nothing would change.")
    # `read` shows no carriage returns, so the model cannot be expected to send them.
    if is_crlf(text) or (old not in text and to_crlf(old) in text):
        old, new = to_crlf(old), to_crlf(new)
    starts = [found.start() for found in islice(re.finditer(re.escape(old), text), 10)]
    if not starts:
        raise Failed(f"`old` is not in the file, so nothing changed. {near_miss(text, old)}")
    places = ", ".join(str(text.count("\n", 0, start) + 1) for start in starts)
    if not everywhere and old in text[starts[0] + 1 :]:
        raise Failed(
            f"`old` matches more than once (lines {places}), so nothing changed. Add neighbouring "
            "lines to make it unique, or set `all`."
        )
    return text.replace(old, new), places


def near_miss(text: str, old: str) -> str:
    """Shows the place that has the most lines in common with `old`, whitespace aside."""
    rows, wanted = lines(text), [line.strip() for line in lines(old.strip())]

    def likeness(start: int) -> int:
        pairs = zip(rows[start : start + len(wanted)], wanted, strict=False)
        return sum(row.strip() == line for row, line in pairs if line)

    start = max(range(len(rows)), key=likeness, default=0)
    if not likeness(start):
        return "Read the file again and copy the text exactly, without the line numbers."
    closest = clip("\n".join(rows[start : start + len(wanted)]), 1_500)
    return (
        "It must match exactly, whitespace included. "
        f"The closest text starts at line {start + 1}:\n{closest}"
    )
