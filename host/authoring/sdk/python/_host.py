"""The host's interfaces. A component has only those that `plugin.toml` asks for."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn

from componentize_py_types import Err
from wit_world.imports import types

__all__ = ["exec", "history", "http", "mcp", "model", "skills", "workspace"]

CASES = {
    types.Error_Denied: "denied",
    types.Error_NotFound: "not-found",
    types.Error_Invalid: "invalid",
    types.Error_Limit: "limit",
    types.Error_Interrupted: "interrupted",
    types.Error_Unavailable: "unavailable",
    types.Error_Failed: "failed",
}


class Unasked:
    """Stands for an interface that the component lacks, and denies every use."""

    def __init__(self, name: str) -> None:
        self.why = f"plugin.toml asks for no capability that gives `{name}`"

    def __getattr__(self, _: str) -> NoReturn:
        raise Err(types.Error_Denied(self.why))


def interface(name: str) -> object:
    module = f"wit_world.imports.{name}"
    return import_module(module) if find_spec(module) else Unasked(name)


if TYPE_CHECKING:
    from wit_world.imports import exec, history, http, mcp, model, skills, workspace
else:
    exec, history, http, mcp, model, skills, workspace = map(interface, __all__)


def case(error: BaseException) -> str | None:
    """The way in which a host call failed, as the WIT spells it. Other exceptions have none."""
    return CASES.get(type(error.value)) if isinstance(error, Err) else None


def message(error: BaseException) -> str:
    """The host's sentence, or the exception's own."""
    return str(error.value.value if isinstance(error, Err) and case(error) else error)


def describe(error: BaseException) -> str:
    """An exception, as a model is told it."""
    return f"{case(error)}: {message(error)}" if case(error) else message(error)
