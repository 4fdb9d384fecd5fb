"""Reads a unified diff, and deals it out in parts that lose no line."""

import codecs
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ._text import size

LONGEST_HUNK_HEADER = 53


@dataclass(frozen=True)
class AddedLine:
    """A line that the change adds, numbered as in the new file."""

    file: str
    number: int
    text: str
    """Without its line ending."""


class Line(NamedTuple):
    """A line of a hunk, with its sign and its ending, and the numbers at which it stands."""

    text: str
    old: int
    new: int


class Hunk(NamedTuple):
    header: str
    lines: list[Line]


@dataclass
class FileDiff:
    path: str = ""
    header: str = ""
    hunks: list[Hunk] = field(default_factory=list)


class Unsplittable(Exception):
    """Names a file that has a line too long for one part."""


def parse(diff: str) -> list[FileDiff]:
    files = [FileDiff()]
    old = new = 0
    for text in re.findall(r"[^\n]*\n|[^\n]+", diff):
        if text.startswith("diff --git "):
            files.append(FileDiff())
        file = files[-1]
        if starts := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = map(int, starts.groups())
            file.hunks.append(Hunk(text, []))
        elif file.hunks:
            file.hunks[-1].lines.append(Line(text, old, new))
            old += text[0] in " -"
            new += text[0] in " +"
        else:
            file.header += text
            if named := re.match(r'(?:\+\+\+|---) "?[^/]+/(.*)', text):
                file.path = unescaped(named[1].rstrip().removesuffix('"'))
    return [file for file in files if file.header or file.hunks]


def unescaped(path: str) -> str:
    """Git spells a name's unusual bytes as C does, and always spells a backslash so."""
    return codecs.decode(path.encode(), "unicode_escape").encode("latin-1").decode(errors="replace")


def added(diff: str) -> list[AddedLine]:
    return [
        AddedLine(file.path, line.new, line.text[1:].rstrip("\r\n"))
        for file in parse(diff)
        for hunk in file.hunks
        for line in hunk.lines
        if line.text.startswith("+")
    ]


def split(diff: str, limit: int) -> list[str]:
    """Diffs of at most `limit` bytes. It keeps files together where it can, then hunks."""
    pieces = []
    for file in parse(diff):
        room = limit - size(file.header)
        if room <= 0:
            raise Unsplittable(file.path)
        hunks = [piece for hunk in file.hunks for piece in split_hunk(file.path, hunk, room)]
        pieces += [file.header + body for body in pack(hunks, room)]
    return pack(pieces, limit)


def pack(pieces: list[str], limit: int) -> list[str]:
    """Joins neighbours while they fit. There is always at least one result."""
    packed: list[list[str]] = [[]]
    used = 0
    for piece in pieces:
        if used and used + size(piece) > limit:
            packed.append([])
            used = 0
        packed[-1].append(piece)
        used += size(piece)
    return ["".join(group) for group in packed]


def split_hunk(path: str, hunk: Hunk, room: int) -> list[str]:
    """A new file is one hunk however long, so a hunk may have to become several."""
    whole = hunk.header + "".join(line.text for line in hunk.lines)
    if size(whole) <= room:
        return [whole]
    runs: list[list[Line]] = []
    left = 0
    for line in hunk.lines:
        if size(line.text) > left:
            runs.append([])
            left = room - LONGEST_HUNK_HEADER
        if (left := left - size(line.text)) < 0:
            raise Unsplittable(path)
        runs[-1].append(line)
    return [as_hunk(run) for run in runs]


def as_hunk(lines: list[Line]) -> str:
    old, new = (sum(line.text[0] in signs for line in lines) for signs in (" -", " +"))
    body = "".join(line.text for line in lines)
    return f"@@ -{lines[0].old},{old} +{lines[0].new},{new} @@\n{body}"
