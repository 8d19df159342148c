"""A tool's definition, in a form that providers take."""

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, objects, string, strings
from greenroom.core.tools import ToolDefinition
from greenroom.core.values import JsonObject

_ALTERNATIVES = ("anyOf", "oneOf")
#: Anthropic refuses the first three at a schema's root, and OpenAI all of these.
_NOT_AT_THE_ROOT = (*_ALTERNATIVES, "allOf", "enum", "const", "not")


def with_object_schema(tool: ToolDefinition) -> ToolDefinition:
    """The root becomes one object with the properties of every branch. The description gets what it cannot say."""
    schema = tool.parameters
    moved = {key: schema[key] for key in _NOT_AT_THE_ROOT if key in schema}
    if not moved and "$ref" not in schema:
        return tool if "type" in schema else tool.model_copy(update={"parameters": {"type": "object", **schema}})
    properties, required = _merged(schema, schema, set())
    root = {key: value for key, value in schema.items() if key not in (*moved, "$ref", "required")}
    root |= {"type": "object", "properties": properties, **({"required": required} if required else {})}
    rule = f"The arguments must also match this JSON Schema: {jsontext.dumps(moved)}" if moved else ""
    return tool.model_copy(update={"parameters": root, "description": f"{tool.description}\n\n{rule}".strip()})


def _merged(schema: JsonObject, root: JsonObject, followed: set[str]) -> tuple[JsonObject, list[str]]:
    """Its properties, and those that every branch requires. Each reference is followed once, so circles end."""
    properties, required = dict(as_object(schema.get("properties"))), strings(schema.get("required"))
    always = objects(schema.get("allOf"))
    if (reference := string(schema.get("$ref"))).startswith("#/") and reference not in followed:
        followed.add(reference)
        target = root
        for key in reference[2:].split("/"):
            target = as_object(target.get(key))
        always.append(target)
    for group in (*([branch] for branch in always), *(objects(schema.get(key)) for key in _ALTERNATIVES)):
        branches = [_merged(branch, root, followed) for branch in group]
        choices: dict[str, dict[str, JsonObject]] = {}
        for own, _ in branches:
            for name, each in own.items():
                choices.setdefault(name, {})[jsontext.dumps(each)] = each
        for name, distinct in choices.items():
            kinds = list(distinct.values())
            properties.setdefault(name, kinds[0] if len(kinds) == 1 else {"anyOf": kinds})
        if branches:
            required += [name for name in branches[0][1] if all(name in names for _, names in branches)]
    return properties, list(dict.fromkeys(required))
