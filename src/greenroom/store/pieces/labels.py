"""What queries look for in a column, which therefore stays readable beside a large text's reference."""

from greenroom.core.json import jsontext

NAMES_A_SESSION = '"session"'


def of_brief(text: str) -> str:
    """A turn is found by the ids of its session and its files."""
    turn = jsontext.loads(text, depth=1000)
    files = [file["id"] for file in turn["input"].get("files", [])]
    return jsontext.dumps({"session": {"id": (turn.get("session") or {}).get("id")}, "files": files})


def of_events(text: str) -> str:
    return NAMES_A_SESSION if NAMES_A_SESSION in text else ""
