"""Uses Python's ordinary files and HTTP clients."""

import importlib.util
import urllib.error
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import httpx
import requests

URL = "https://service.example/"
OTHER = "https://other.example/"


def try_all() -> Iterator[tuple[str, str]]:
    """Gives what each one saw."""
    yield "open", Path("planted.py").read_text(encoding="utf-8-sig")
    yield "import", f"found: {importlib.util.find_spec('planted')}"

    with urllib.request.urlopen(URL + "urllib", b"a=1") as response:
        yield "urllib", f"{response.status} {response.read().decode()}"
    try:
        urllib.request.urlopen(URL + "missing")
    except urllib.error.HTTPError as error:
        yield "urllib-status", f"{error.code} {error.read().decode()}"
    yield "requests", requests.post(URL + "requests", json={"b": 2}, timeout=5).json()["said"]
    yield "httpx", httpx.post(URL + "httpx", params={"c": 3}, content="three").json()["said"]
    try:
        requests.get(OTHER, timeout=5)
    except requests.ConnectionError as error:
        yield "requests-denied", str(error)
