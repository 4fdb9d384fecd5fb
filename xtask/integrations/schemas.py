"""Validates the reports of `triumvir review`, and configurations, with independent readers."""

import json
import os
import sys
import tomllib
from pathlib import Path

from jsonschema import Draft4Validator, Draft7Validator, FormatChecker
from junitparser import JUnitXml

SARIF_SCHEMA = "package/lib/schemas/sarif-2.1.0-rtm.5.json"


def check_reports(folder: Path) -> None:
    path = Path(os.environ["INTEGRATION_TOOLS"], SARIF_SCHEMA)
    schema = json.loads(path.read_bytes())
    validator = Draft4Validator(schema, format_checker=FormatChecker())
    for name in ["sarif", "incomplete"]:
        log = json.loads((folder / name).read_bytes())
        validator.validate(log)
        log["runs"][0]["results"][0]["level"] = "dire"
        assert not validator.is_valid(log), "the schema accepts anything"

    [suite] = JUnitXml.fromfile(str(folder / "junit"))
    kinds = [type(result).__name__ for case in suite for result in case.result]
    assert sorted(kinds) == ["Failure", "Failure", "Skipped"], kinds
    assert (suite.tests, suite.failures, suite.skipped) == (4, 2, 1)


def check_configurations(folder: Path, root: Path) -> None:
    schema = json.loads((root / "docs/triumvir.schema.json").read_bytes())
    Draft7Validator.check_schema(schema)
    validator = Draft7Validator(schema)
    for name in ["repo/triumvir.toml", "home/.config/triumvir/config.toml"]:
        validator.validate(tomllib.loads((folder / name).read_text()))
    for mistake in ["limits.step = 3", "limits.steps = 0", "review.group = 'all'"]:
        assert not validator.is_valid(tomllib.loads(mistake)), mistake


if __name__ == "__main__":
    check_reports(Path(sys.argv[1]))
    check_configurations(Path(sys.argv[1]), Path(sys.argv[2]))
