"""Rasa's REST channel."""

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, objects, string
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational


class Rasa(Conversational):
    abilities = HOLDS_HISTORY.model_copy(update={"streaming": False})
    path_pattern = r"/webhooks/rest/webhook$"
    default_path = "webhooks/rest/webhook"
    _answered = False

    def body(self) -> JsonObject:
        return {"sender": self.own_session(), "message": self.text}

    def whole(self, value: Json) -> None:
        for message in objects(value if isinstance(value, list) else [value]):
            self.frame(message)

    def frame(self, value: Json) -> None:
        message, self._answered = as_object(value), True
        buttons = [
            f"- {button.get('title')}: `{button.get('payload') or button.get('url')}`"
            for button in objects(message.get("buttons"))
        ]
        extras = [jsontext.as_text(message[key]) for key in ("custom", "attachment") if message.get(key)]
        for block in (string(message.get("text")), "\n".join(buttons), *extras):
            self.reply.text(block, short_id())
        if image := string(message.get("image")):
            self.reply.file(image, "image/*")

    def finish(self) -> None:
        if not self._answered:
            self.reply.notice("Rasa said nothing. It does that also when an action fails: look at its own log.")
