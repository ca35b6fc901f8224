"""The JSON Schema of a rule set, for editors. It comes from the same options that check a rule set when it loads."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from streamsift.engine.definition import RuleSetOptions
from streamsift.steps import KINDS, step_class


def rule_set_schema() -> dict[str, Any]:
    models: list[type[BaseModel]] = [RuleSetOptions, *map(step_class, KINDS)]
    definitions = models_json_schema([(model, "validation") for model in models])[1]["$defs"]
    kinds = {}
    for kind in KINDS:
        step = step_class(kind)
        forms = [{"$ref": f"#/$defs/{step.__name__}"}]
        if step.shorthand:
            forms.append(definitions[step.__name__]["properties"][step.shorthand])
        kinds[kind] = {"description": definitions[step.__name__]["description"], "anyOf": forms}
    one_kind = {"additionalProperties": False, "minProperties": 1, "maxProperties": 1}
    definitions["Step"] = {"type": "object", "properties": kinds, **one_kind}
    root = definitions.pop(RuleSetOptions.__name__)
    for holder in (root, definitions["Group"]):
        steps = holder["properties"]["steps"]
        holder["properties"]["steps"] = {"description": steps["description"], "items": {"$ref": "#/$defs/Step"}}
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "streamsift rule set"}
    schema: dict[str, Any] = _lenient(root | header | {"patternProperties": {"^x-": {}}, "$defs": definitions})
    return schema


def _lenient(schema: Any) -> Any:
    """An editor's YAML takes `01821` for a number and `NO` for false, where we read text."""
    if isinstance(schema, list):
        return list(map(_lenient, schema))
    if not isinstance(schema, dict):
        return schema
    is_free_text = schema.get("type") == "string" and not schema.keys() & {"enum", "const", "pattern"}
    any_scalar = {"type": ["string", "number", "boolean"]} if is_free_text else {}
    return {key: _lenient(value) for key, value in schema.items()} | any_scalar
