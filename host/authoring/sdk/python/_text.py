"""Fitting text into a prompt, and keeping it from passing for anything else.

Sizes are in bytes of UTF-8, as in the SDKs of the other languages.
"""

from pathlib import Path


def resource(name: str) -> str:
    """A file of this package. It can be read only during the build."""
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def size(text: str) -> int:
    return len(text.encode())


def head(text: str, budget: int) -> str:
    """The longest start of `text` that fits."""
    return text[:budget].encode()[:budget].decode(errors="ignore")


def lines(text: str) -> list[str]:
    """Unlike `splitlines`, it counts lines as git does."""
    *ended, last = text.split("\n")
    return [line.removesuffix("\r") for line in ended] + ([last] if last else [])


def clip(text: str, budget: int) -> str:
    """`text` within about `budget` bytes: its head and its tail, and a line on what is left out."""
    data = text.encode()
    if len(data) <= budget:
        return text
    start = head(text, budget // 2)
    end = data[len(data) - budget // 2 :].decode(errors="ignore")
    return f"{start}\n[… {len(data) - size(start) - size(end)} bytes left out …]\n{end}"


def gist(text: str, budget: int) -> str:
    """The start of `text`, on one line."""
    text = text.strip()
    start = head(text, budget)
    return " ".join(start.split()) + ("" if start == text else "…")


def enclose(label: str, text: str) -> str:
    """`text` between tags whose name it does not contain, so that it cannot close them."""
    mark = 0x811C9DC5
    for byte in text.encode():
        mark = (mark ^ byte) * 0x01000193 & 0xFFFFFFFF
    while (tag := f"{label}-{mark:08x}") in text:
        mark = mark + 1 & 0xFFFFFFFF
    text = text.removesuffix("\n")
    return f"<{tag}>\n{text}\n</{tag}>\n"


def is_crlf(text: str) -> bool:
    """Whether every line of `text` ends in CRLF."""
    return 0 < text.count("\n") == text.count("\r\n")


def to_crlf(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n")
