import base64
import json
import sqlite3
import subprocess
from contextlib import closing

import pytest
from websockets.sync.client import connect

from tests.support.fake_agent import HANG, Play, says, whole
from tests.support.processes import TOKEN, eventually
from tests.support.sample_files import made, picture, saved, scanned_pdf, text_pdf
from tests.support.teams import signed_in
from tests.support.tracing import export, post, span
from tests.support.uploads import attach, conversation_with, files_of, found, upload


@pytest.fixture
def agent(fake_agent):
    return fake_agent(says("Noted."))


def processes_of(server):
    """Those of its process group that have not ended."""
    rows = map(str.split, subprocess.check_output(["ps", "-A", "-o", "pgid=,stat="], text=True).splitlines())
    return sum(int(group) == server.process.pid and not state.startswith("Z") for group, state in rows)


def heard(agent):
    """The user's messages in the latest request."""
    return [message["content"] for message in agent.posts[-1].json["messages"] if message["role"] == "user"]


@pytest.mark.slow
def test_a_removed_document_is_absent_from_the_next_request_and_its_history(shared_server, agent):
    chat = conversation_with(shared_server, agent)
    notes = attach(shared_server, chat, "notes.txt", b"The code word is heron")
    photo = attach(shared_server, chat, "sky.png", sky := saved(picture([], paper="skyblue")))
    first = shared_server.say(chat, "Read these")
    with_both = heard(agent)

    for file in (notes, photo):
        shared_server.call("PATCH", f"/attachments/{file['id']}", {"in_context": False})
    shared_server.say(chat, "And now?")
    without = heard(agent)
    shared_server.call("PATCH", f"/attachments/{notes['id']}", {"in_context": True})
    shared_server.say(chat, "Again")

    quoted = 'Read these\n\n<document name="notes.txt">\nThe code word is heron\n</document>'
    assert (notes["text"], photo["error_kind"]) == ("The code word is heron", "no_text")
    assert [file["sent_as"] for file in first["input"]["files"]] == ["text", "native"]
    assert with_both == [
        [
            {"type": "text", "text": quoted},
            {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(sky).decode()}"}},
        ]
    ]
    assert without == ["Read these", "And now?"]
    assert heard(agent) == [quoted, "And now?", "Again"]


def test_a_scan_reaches_an_agent_as_the_text_that_the_user_reviewed(shared_server, agent, languages):
    chat = conversation_with(shared_server, agent)
    scan = attach(shared_server, chat, "scan.pdf", scanned_pdf(picture(["Total due 4821"])))
    shared_server.call("PATCH", f"/attachments/{scan['id']}", {"text": "Total due 9035"})

    turn = shared_server.say(chat, "")

    assert (scan["text"], scan["used_ocr"], scan["pages_done"]) == ("Total due 4821", True, 1)
    assert heard(agent) == ['<document name="scan.pdf">\nTotal due 9035\n</document>']
    assert found(shared_server, "4821 scan.pdf") == []
    [entry] = shared_server.get("/conversations", q="due 9035")["items"]
    assert entry["passages"][0]["turn_id"] == turn["id"]


def test_what_was_left_out_is_kept_through_an_edit_and_an_export(shared_server, agent):
    chat = conversation_with(shared_server, agent)
    slides = attach(shared_server, chat, "review.pptx", made("review.pptx"))
    shared_server.call("PATCH", f"/attachments/{slides['id']}", {"text": "Sales rose"})
    export = shared_server.api.get(f"/conversations/{chat}/export", params={"format": "json"}).content

    copy = shared_server.api.post("/conversations/import", files={"file": ("chat.json", export)}).json()

    [file] = files_of(shared_server, copy["id"])
    assert (file["status"], file["error"], file["left_out"]) == ("ready", None, "hidden slides; pictures")


def test_extraction_reports_each_page_and_can_be_cancelled(shared_server, agent, languages):
    server, chat = shared_server, conversation_with(shared_server, agent)
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with connect(f"ws://127.0.0.1:{server.port}/api/v1/live", additional_headers=headers, proxy=None) as tab:
        tab.send(json.dumps({"type": "subscribe", "conversation_id": chat}))
        tab.recv(60)
        scan = attach(server, chat, "book.pdf", scanned_pdf(*[picture()] * 200), wait=False)
        notices = [json.loads(tab.recv(60)) for _ in range(3)]
    assert processes_of(server) == 2
    too_early = server.api.post(f"/conversations/{chat}/turns", json={"text": "Summarise"})
    cancelled = server.post(f"/attachments/{scan['id']}/cancel")

    assert (scan["status"], scan["pages"]) == ("extracting", 200)
    assert {(notice["kind"], notice["id"]) for notice in notices} == {("attachment", scan["id"])}
    assert (too_early.status_code, agent.posts) == (409, [])
    assert cancelled["status"] == "cancelled"
    assert 2 <= cancelled["pages_done"] < 200
    eventually(lambda: processes_of(server) == 1)
    assert server.get(f"/attachments/{scan['id']}") == cancelled


def test_a_refused_file_names_its_cause_and_the_others_stay(shared_server, agent):
    chat = conversation_with(shared_server, agent, limits={"attachments": 2, "attachment_bytes": 5000})
    attach(shared_server, chat, "one.txt", b"1")
    refusals = [
        upload(shared_server, chat, "empty.txt", b""),
        upload(shared_server, chat, "locked.pdf", text_pdf("Secret", locked=True)),
        upload(shared_server, chat, "big.txt", b"x" * 3_000_000),
        shared_server.api.post(f"/conversations/{chat}/attachments", json={"file": "x"}),
    ]
    attach(shared_server, chat, "two.txt", b"2")
    refusals.append(upload(shared_server, chat, "three.txt", b"3"))

    causes = ["is empty", "password-protected", "limits.attachment_bytes", "multipart", "can carry 2 files"]
    for response, cause in zip(refusals, causes, strict=True):
        assert response.status_code == 422
        assert cause in response.json()["detail"]
    assert [file["name"] for file in files_of(shared_server, chat)] == ["one.txt", "two.txt"]


@pytest.mark.parametrize("page", [b"<svg onload='alert(1)'/>", b"<html><script>alert(1)</script>"])
def test_markup_is_only_ever_a_download_under_an_escaped_name(shared_server, page):
    disposition = 'form-data; name="file"; filename="../../a\\"; b=\'é\t<i>.svg"'
    body = (
        f"--x\r\nContent-Disposition: {disposition}\r\nContent-Type: text/html\r\n\r\n".encode() + page + b"\r\n--x--"
    )
    path = f"/conversations/{shared_server.conversation()}/attachments"
    file = shared_server.api.post(
        path, content=body, headers={"Content-Type": "multipart/form-data; boundary=x"}
    ).json()

    content = shared_server.api.get(f"/attachments/{file['id']}/content")

    assert (file["name"], content.content) == ("a\"; b='é <i>.svg", page)
    assert content.headers["content-disposition"] == (
        "attachment; filename=\"a_b_i_.svg\"; filename*=UTF-8''a%22%3B%20b%3D%27%C3%A9%20%3Ci%3E.svg"
    )
    assert content.headers["content-type"] == "application/octet-stream"
    assert content.headers["x-content-type-options"] == "nosniff"
    assert "sandbox" in content.headers["content-security-policy"]
    assert shared_server.api.get(f"/attachments/{file['id']}/preview").status_code == 404


def test_formats_that_browsers_cannot_draw_are_previewed_as_jpeg(shared_server):
    chat = shared_server.conversation()
    for data in (saved(picture([]), "TIFF"), saved(picture([]), "HEIF"), text_pdf("Hello")):
        file = attach(shared_server, chat, "file", data, wait=False)

        preview = shared_server.api.get(f"/attachments/{file['id']}/preview")

        assert (preview.headers["content-type"], preview.content[:3]) == ("image/jpeg", b"\xff\xd8\xff")
        assert shared_server.api.get(f"/attachments/{file['id']}/content").content == data


def test_files_of_a_resumed_conversation_must_be_selected_again(shared_server, agent):
    chat = conversation_with(shared_server, agent)
    earlier = attach(shared_server, chat, "earlier.txt", b"heron")
    shared_server.say(chat, "First")
    attach(shared_server, chat, "unsent.txt", b"otter")

    shared_server.post(f"/conversations/{chat}/resume")
    states = [(file["in_context"], file["set_aside"]) for file in files_of(shared_server, chat)]
    shared_server.say(chat, "Second")
    resumed = str(heard(agent))
    selected = shared_server.call("PATCH", f"/attachments/{earlier['id']}", {"in_context": True})
    shared_server.say(chat, "Third")

    assert states == [(False, True), (True, False)]
    assert ("heron" in resumed, "otter" in resumed) == (False, True)
    assert (selected["set_aside"], "heron" in heard(agent)[0]) == (False, True)


def test_an_erased_file_leaves_the_index_and_every_recorded_request(start_server, any_database, agent):
    server = start_server(env=any_database)
    chat = conversation_with(server, agent)
    sky = saved(picture([], paper="skyblue"))
    text = 'Salary "zebrafinch" \\ 東京\n<document>inner</document> then quokka'
    doomed = [attach(server, chat, 'pay "é".txt', text.encode()), attach(server, chat, "sky.png", sky)]
    attach(server, chat, 'pay "é".txt', 'Keep the "wombat"\nof the same name, é'.encode())
    turns = [server.say(chat, "Read"), server.say(chat, "More")]

    def recorded():
        events = [server.api.get(f"/turns/{turn['id']}/events").text for turn in turns]
        return server.api.get(f"/conversations/{chat}/export").text + "".join(events)

    traces = ("zebrafinch", "quokka", base64.b64encode(sky).decode())
    assert all(trace in recorded() for trace in traces)
    assert found(server, "zebrafinch") == [chat]

    for file in doomed:
        server.call("DELETE", f"/attachments/{file['id']}")
    # An exporter sends its spans seconds after the turn.
    tap = server.get(f"/agents/{server.get(f'/conversations/{chat}')['agent_id']}/tracing")["url"]
    late = span(turns[1]["trace_id"], 1, "late", attributes={"asked": agent.posts[-1].body.decode()})
    post(f"{tap}/v1/traces", json=export(late)).raise_for_status()

    assert not any(trace in recorded() for trace in traces)
    assert "wombat" in str(server.get(f"/turns/{turns[1]['id']}")["steps"][-1]["attributes"]["asked"])
    assert found(server, "zebrafinch") == []
    assert "wombat" in server.get(f"/turns/{turns[1]['id']}/wire")["items"][-1]["request_body"]
    assert server.api.get(f"/attachments/{doomed[0]['id']}/content").status_code == 404
    server.call("DELETE", f"/conversations/{chat}")
    assert found(server, "wombat") == []


def test_a_file_is_not_erased_under_a_turn_that_would_record_it_again(shared_server, fake_agent):
    chat = conversation_with(shared_server, fake_agent(Play([HANG])))
    file = attach(shared_server, chat, "notes.txt", b"heron")
    turn = shared_server.say(chat, "Read", wait=False)

    assert shared_server.api.delete(f"/attachments/{file['id']}").status_code == 409
    shared_server.post(f"/turns/{turn['id']}/cancel")
    assert shared_server.api.delete(f"/attachments/{file['id']}").status_code == 204


def test_an_extraction_that_a_crash_cut_off_ends_as_failed(start_server, tmp_path, languages):
    server = start_server()
    chat = server.conversation()
    attach(server, chat, "book.pdf", scanned_pdf(*[picture()] * 200), wait=False)
    eventually(lambda: files_of(server, chat)[0]["pages_done"])
    server.process.kill()
    eventually(lambda: processes_of(server) == 0)
    with closing(sqlite3.connect(tmp_path / "home" / "greenroom.db")) as database, database:
        database.execute("UPDATE attachments SET lease_until = lease_until - 60")

    [file] = files_of(start_server(), chat)

    assert (file["status"], file["error_kind"]) == ("failed", "interrupted")


def test_language_data_is_downloaded_only_when_asked_and_only_if_it_matches(
    start_server, project, fake_agent, languages
):
    english = (languages.folder / "eng.traineddata").read_bytes()
    answers = [whole({}, 503), Play([english[:-1] + b"?"]), Play([english])]
    moved = Play([], 302, {"Location": "/file"})
    mirror = fake_agent(get={"/eng": moved, "/file": lambda _: answers.pop(0)})
    (project / "greenroom.yaml").write_text("ocr_data: tessdata")
    server = start_server(env={"GREENROOM_OCR_DATA_URL": f"{mirror.url}/eng"})

    file = attach(server, server.conversation(), "shot.png", saved(picture(["Order 4821"])))
    assert file["error"].startswith("OCR failed: there is no language data")
    assert server.get("/ocr")["download"] == {"url": f"{mirror.url}/eng", "size": 4113088}
    assert mirror.requests == []

    assert "HTTP 503" in server.api.post("/ocr/download").json()["detail"]
    assert "does not match its checksum" in server.api.post("/ocr/download").json()["detail"]
    assert list(project.glob("tessdata/*")) == []

    assert server.post("/ocr/download")["ready"]
    server.post(f"/attachments/{file['id']}/extract")
    assert eventually(lambda: server.get(f"/attachments/{file['id']}")["text"]) == "Order 4821"


def test_a_teammate_reads_files_only_once_shared_and_never_changes_them(team_server, office):
    teammate = signed_in(team_server, office.token("second@acme.test"))
    chat = team_server.conversation()
    file = f"/attachments/{attach(team_server, chat, 'notes.txt', b'heron')['id']}"
    reads = [file, f"{file}/content", f"/conversations/{chat}/attachments", f"/conversations/{chat}/export"]

    assert {teammate.api.get(path).status_code for path in reads} == {404}
    team_server.call("PATCH", f"/conversations/{chat}", {"shared": True})
    assert {teammate.api.get(path).status_code for path in reads} == {200}
    changes = [
        teammate.api.patch(file, json={"in_context": False}),
        teammate.api.delete(file),
        *(teammate.api.post(path) for path in (f"{file}/cancel", f"{file}/extract", f"/conversations/{chat}/resume")),
        upload(teammate, chat, "more.txt", b"otter"),
    ]
    assert {response.status_code for response in changes} == {404}
    assert (found(teammate, "heron"), found(team_server, "heron")) == ([], [chat])
    assert team_server.api.post("/ocr/download").status_code == 403
    assert team_server.api.patch("/settings", json={"uploads": False}).status_code == 403
    assert team_server.get("/settings")["editable"] is False
