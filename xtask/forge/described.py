"""Holds what Triumvir and the stand-in for GitHub exchanged against GitHub's own descriptions.

Arguments: the OpenAPI file, the GraphQL schema, and the folder of exchanges.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from graphql import GraphQLResolveInfo, GraphQLSchema, build_schema, graphql_sync
from jsonschema import Draft4Validator

Json = Any


def tightened(schema: Json, is_answer: bool) -> Json:
    """No field may be made up. An answer need only have the fields that are read."""
    if isinstance(schema, list):
        return [tightened(part, is_answer) for part in schema]
    if not isinstance(schema, dict):
        return schema
    new = {name: tightened(part, is_answer) for name, part in schema.items()}
    if isinstance(new.get("type"), str) and "properties" in new:
        new["additionalProperties"] = False
    if is_answer and isinstance(new.get("required"), list):
        del new["required"]
    if new.get("nullable") is True:
        return {"anyOf": [{"type": "null"}, new]}
    return new


class Rest:
    def __init__(self, file: Path) -> None:
        self.api = json.loads(file.read_text())
        self.components = {
            "schemas": tightened(self.api["components"]["schemas"], True)
        }

    def resolved(self, part: Json) -> Json:
        if "$ref" not in part:
            return part
        _, _, kind, name = part["$ref"].split("/")
        return self.api["components"][kind][name]

    def validate(self, value: Json, holder: Json, is_answer: bool) -> None:
        schema = self.resolved(holder)["content"]["application/json"]["schema"]
        Draft4Validator(
            tightened(schema, is_answer) | {"components": self.components}
        ).validate(value)

    def check(self, exchange: Json) -> str:
        url, method = urlsplit(exchange["target"]), exchange["method"].lower()
        path = url.path.removeprefix("/api/v3")
        routes = [
            route
            for route, operations in self.api["paths"].items()
            if method in operations
            and re.fullmatch(re.sub(r"{[^}]+}", "[^/]+", route), path)
        ]
        assert routes, f"there is no {method} {path}"
        route = min(routes, key=lambda route: route.count("{"))
        operation = self.api["paths"][route][method]
        known = {self.resolved(it)["name"] for it in operation["parameters"]}
        assert set(parse_qs(url.query)) <= known, exchange["target"]
        if exchange["body"] is not None:
            self.validate(exchange["body"], operation["requestBody"], False)
        self.validate(
            exchange["answer"], operation["responses"][str(exchange["status"])], True
        )
        return f"{method} {route}"


def by_alias(source: Json, info: GraphQLResolveInfo[None], **_: Json) -> Json:
    return source[info.path.key]


def check_graphql(schema: GraphQLSchema, exchange: Json) -> str:
    query, data = exchange["body"]["query"], exchange["answer"]["data"]
    variables = exchange["body"]["variables"]
    result = graphql_sync(
        schema, query, data, variable_values=variables, field_resolver=by_alias
    )
    assert not result.errors and result.data == data, f"{query}: {result.errors}"
    return str((re.findall(r"page: (\w+)", query) or list(data))[0])


def main(openapi: str, graphql: str, folder: str) -> None:
    rest = Rest(Path(openapi))
    schema = build_schema(Path(graphql).read_text(), assume_valid=True)
    checked = set()
    for file in Path(folder).iterdir():
        for exchange in json.loads(file.read_text()):
            if exchange["target"] == "/api/graphql":
                if "errors" not in exchange["answer"]:
                    checked.add(check_graphql(schema, exchange))
            elif exchange["status"] < 400:
                checked.add(rest.check(exchange))
    assert checked, "nothing was exchanged"
    print("As GitHub describes them:", *sorted(checked), sep="\n  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
