"""What servers have acknowledged, and the check that a later one still has all of it and none of what was deleted."""

import zlib
from contextlib import suppress

from greenroom.core.json import jsontext
from tests.support.large_texts import cells, readable
from tests.support.processes import eventually


class Ledger:
    def __init__(self, database):
        self._database = database
        #: By id: the message, and the reply that the agent gives to it if it is left to.
        self.accepted = {}
        #: By path: what a GET must contain, or be if it is bytes.
        self.kept = {}
        #: By path: the word that only it has, what its deletion takes from `kept`, and its compressed pieces.
        self.doomed = {}
        self.asked_to_delete = []
        self.deleted = set()

    def say(self, server, conversation_id, text, reply):
        """Returns the turn when it has ended."""
        begun = server.say(conversation_id, text, wait=False)
        self.accepted[begun["id"]] = text, reply
        path = f"/turns/{begun['id']}"
        server.api.get(f"{path}/events").raise_for_status()
        turn = self.keep(server, path)
        assert (turn["status"], turn["text"]) == ("completed", reply), turn["error"]
        self.keep(server, f"{path}/wire")
        return turn

    def upload(self, server, conversation_id, name, data):
        file = server.call("POST", f"/conversations/{conversation_id}/attachments", files={"file": (name, data)})
        self.kept[f"/attachments/{file['id']}/content"] = data
        return file

    def keep(self, server, path):
        self.kept[path] = server.get(path)
        return self.kept[path]

    def doom(self, path, word, ids):
        """`ids` are of the turns and files that deleting it takes away or changes."""
        pieces = []
        for cell in cells(self._database.location):
            with suppress(zlib.error):
                pieces += [cell[len(cell) // 2 :][:16]] if word.encode() in zlib.decompress(cell) else []
        assert pieces, "it is too short to be stored in pieces"
        self.doomed[path] = word, ids, pieces

    def delete(self, server, path):
        self.asked_to_delete.append(path)
        server.call("DELETE", path)
        self.deleted.add(path)

    def check(self, server):
        self._settle_deletions(server)
        for path, expected in self.kept.items():
            found = server.api.get(path)
            assert found.status_code == 200, f"{path} is lost: {found.text}"
            if isinstance(expected, bytes):
                assert found.content == expected, f"{path} has changed"
            else:
                assert jsontext.contains(found.json(), expected), f"{path} has changed"
        for turn_id, (text, reply) in self.accepted.items():
            turn = eventually(lambda: (it := server.get(f"/turns/{turn_id}"))["status"] != "running" and it)  # noqa: B023
            assert turn["input"]["text"] == text
            if turn["status"] == "completed":
                assert turn["text"] == reply
            else:
                assert (turn["error"]["kind"], reply.startswith(turn["text"])) == ("interrupted", True)
            server.get(f"/turns/{turn_id}/wire")
        eventually(lambda: not self._database.left("SELECT count(*) FROM deletions"))
        assert self._database.is_sound()
        everything = self._database.on_disk() + readable(self._database.location)
        for path, (word, _, pieces) in self.doomed.items():
            traces = [word.encode() in everything, any(piece in everything for piece in pieces)]
            is_found = bool(server.get("/conversations", q=word)["items"])
            assert [*traces, is_found] == [path not in self.deleted] * 3, path

    def _settle_deletions(self, server):
        """One that got no answer has happened wholly or not at all."""
        while self.asked_to_delete:
            if server.api.get(path := self.asked_to_delete.pop()).status_code == 404:
                self.deleted.add(path)
        for path in self.deleted:
            assert server.api.get(path).status_code == 404, f"{path} is back"
            for gone in self.doomed[path][1]:
                self.kept = {each: value for each, value in self.kept.items() if gone not in each}
                if path.startswith("/conversations"):
                    self.accepted.pop(gone, None)
