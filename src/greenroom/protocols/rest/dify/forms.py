"""The form of a Dify Human Input node as a pause, and the user's answer as what is submitted to it."""

import re

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, object_at, objects, string
from greenroom.core.turn import Answer, Pending
from greenroom.core.values import JsonObject, short_id
from greenroom.protocols.common.answers import answer_text

_PLACE_OF_FIELD = re.compile(r"\{\{#\$output\.(\w+)#\}\}")
#: Dify gives a button no meaning, so one that is named like this stands for yes or no.
_VERDICTS = {
    **dict.fromkeys(("approve", "accept", "confirm", "yes"), True),
    **dict.fromkeys(("reject", "decline", "deny", "refuse", "no"), False),
}


def content_of(form: JsonObject) -> str:
    return _PLACE_OF_FIELD.sub(r"`\1`", string(form.get("form_content")))


def pause_for(form: JsonObject, of_run: JsonObject) -> Pending:
    actions, fields = objects(form.get("actions")), _fields(form)
    choices = " or ".join(f'"{action.get("title")}"' for action in actions)
    is_approval = len(actions) == 2 and not fields and set(map(_verdict, actions)) == {True, False}
    prompt = f"The form waits for {choices}." if is_approval else f"Answer {choices}."
    if not form.get("form_token"):
        is_approval, prompt = False, "Dify sent this form by email. Once it is filled in, answer anything to go on."
    elif fields and actions:
        example = f'"{actions[0].get("title")}: your text"'
        if len(fields) > 1:
            example = jsontext.dumps({"action": actions[0].get("id"), **fields})
        prompt += f" To fill in {', '.join(fields)}, write {example}."
    kept = {name: form.get(name) for name in ("form_token", "actions", "inputs", "resolved_default_values")}
    native = {"form": kept, **of_run}
    return Pending(kind="approval" if is_approval else "input", call_id=short_id(), prompt=prompt, native=native)


def submission(form: JsonObject, answer: Answer) -> JsonObject | None:
    """None if the answer chooses no button, or has text for which there is no one field."""
    actions, fields, text = objects(form.get("actions")), _fields(form), answer_text(answer).strip()
    given = dict(as_object(jsontext.parse_or_text(text)))
    word, _, rest = (string(given.pop("action", "")), "", "") if given else text.partition(":")
    names = {string(action.get(key)).casefold(): action for action in actions for key in ("title", "id")}
    action = names.get(word.strip().casefold())
    if not given and (whole := names.get(text.casefold())):
        action, rest = whole, ""
    elif not action and answer.approved is not None:
        action = next((each for each in actions if _verdict(each) == answer.approved), None)
        rest = answer.text or "" if text.rstrip(".!").casefold() not in (*_VERDICTS, "y", "n", "approved") else ""
    if not action and len(actions) == 1 and fields:
        action, rest = actions[0], "" if given else text
    if rest := rest.strip():
        if len(fields) != 1:
            return None
        given = dict.fromkeys(fields, rest)
    return {"action": action.get("id"), "inputs": {**fields, **given}} if action else None


def _fields(form: JsonObject) -> JsonObject:
    """Those that take text, each with its default."""
    resolved = object_at(form, "resolved_default_values")
    return {
        (name := string(field.get("output_variable_name"))): resolved.get(name)
        or object_at(field, "default").get("value")
        or ""
        for field in objects(form.get("inputs"))
        if field.get("type") not in ("file", "file-list")
    }


def _verdict(action: JsonObject) -> bool | None:
    return _VERDICTS.get(string(action.get("id")).casefold(), _VERDICTS.get(string(action.get("title")).casefold()))
