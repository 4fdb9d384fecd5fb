"""What a Triumvir agent is built from: a model loop with its tools, and the review machinery.

Later releases keep the names that this module exports. The host's own calls are in
`wit_world.imports`, and one that fails raises `Err`.
"""

from componentize_py_types import Err
from wit_world.imports.types import Carrier, Finding, Report, Status

from ._agent import Agent
from ._diff import AddedLine
from ._report import finding, report
from ._tools import Tool

__all__ = [
    "AddedLine",
    "Agent",
    "Carrier",
    "Err",
    "Finding",
    "Report",
    "Status",
    "Tool",
    "finding",
    "report",
]
