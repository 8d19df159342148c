"""Files, from the composer to the agent."""

import re

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.fake_agent import Play, says, whole
from tests.support.sample_files import made, picture, saved, scanned_pdf, text_pdf

HAND_OVER = """(element, [how, name, text]) => {
    const data = new DataTransfer();
    data.items.add(new File([text], name));
    // Firefox's ClipboardEvent ignores the data that a script gives it.
    const event = new Event(how, {bubbles: true, cancelable: true});
    element.dispatchEvent(Object.assign(event, {clipboardData: data, dataTransfer: data}));
}"""
FAKE_SCREEN = """navigator.mediaDevices.getDisplayMedia = async () => {
    const canvas = Object.assign(document.createElement("canvas"), {width: 320, height: 200});
    setInterval(() => canvas.getContext("2d").fillRect(0, 0, 320, 200), 30);
    return window.shared = canvas.captureStream();
}"""


def attach(chat, name, data):
    with chat.page.expect_file_chooser() as chooser:
        chat.button("Attach").click()
        chat.page.get_by_role("menuitem", name="Attach files").click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def listed(chat, name):
    return chat.page.get_by_role("list", name=name, exact=True).get_by_role("listitem")


def test_pasted_and_dropped_files_go_along_until_they_are_removed(fake_agent, open_chat):
    agent = fake_agent(says("Ok."))
    chat = open_chat(agent.url)
    chat.box.fill("Read these")

    chat.box.evaluate(HAND_OVER, ["paste", "<b>notes.txt", "pasted words"])
    expect(listed(chat, "In Context")).to_contain_text(["notes.txtGoes as text"])
    chat.log.evaluate(HAND_OVER, ["drop", "list.csv", "dropped,words"])
    expect(listed(chat, "In Context")).to_contain_text(["Goes as text", "list.csvGoes as text"])
    chat.button("Send").click()
    expect(chat.turn(0)).to_contain_text("list.csvSent as text")
    assert re.search("Read these.*pasted words.*dropped,words", agent.posts[0].body.decode())

    chat.button("Remove list.csv").click()
    expect(listed(chat, "Removed")).to_contain_text(["list.csv"])
    assert_accessible(chat.page)
    chat.say("Without it")
    chat.button("Restore list.csv").click()
    expect(listed(chat, "In Context")).to_have_count(2)
    chat.say("With it")
    assert [b"dropped,words" in post.body for post in agent.posts] == [True, False, True]

    chat.button("Remove list.csv").click()
    chat.button("Delete list.csv").click()
    chat.button("Erase").click()
    expect(chat.page.get_by_role("heading", name="Removed")).to_have_count(0)

    attach(chat, "review.pptx", made("review.pptx"))
    expect(listed(chat, "In Context").last).to_contain_text("Goes as textLeft out: hidden slides; pictures")
    assert_accessible(chat.page)
    expect(chat.say("Sales?")).to_contain_text('Left out of the text of "review.pptx": hidden slides; pictures.')
    assert b"| North |  | 40 |" in agent.posts[-1].body


def test_a_screenshot_goes_natively_and_ends_the_sharing(fake_agent, open_chat):
    agent = fake_agent(says("Black."))
    chat = open_chat(agent.url, before=FAKE_SCREEN)

    chat.button("Attach").click()
    chat.page.get_by_role("menuitem", name="Take a screenshot").click()

    expect(listed(chat, "In Context").locator("img")).to_have_js_property("naturalWidth", 320)
    assert chat.page.evaluate("shared.getTracks().map(track => track.readyState)") == ["ended"]
    expect(chat.say("What colour?")).to_contain_text("Sent natively")
    assert b"data:image/png;base64," in agent.posts[0].body


def test_a_scan_is_read_and_sent_by_itself_and_its_pages_can_be_seen(fake_agent, open_chat, languages):
    agent = fake_agent(whole({"output": "Filed."}))
    chat = open_chat(agent.url, protocol="rest", preset="n8n")

    attach(chat, "scan.pdf", scanned_pdf(picture(), picture()))

    expect(listed(chat, "In Context")).to_contain_text(["Extracting..."])
    expect(chat.last).to_contain_text("Filed.", timeout=90_000)
    assert "Invoice 4821" in agent.posts[0].json["chatInput"]
    chat.last.get_by_role("button", name="scan.pdf").click()
    chat.button("Next page").click()
    expect(chat.page.get_by_role("img", name="Page 2")).to_have_js_property("width", 1400)
    assert_accessible(chat.page)
    chat.page.keyboard.press("Escape")

    chat.button("Remove scan.pdf").click()
    expect(chat.page.get_by_text("This agent holds the history itself, so it still has the files")).to_be_visible()


def test_cancelled_extraction_holds_the_message_back(fake_agent, open_chat, languages):
    agent = fake_agent(whole({"output": "Ok."}))
    chat = open_chat(agent.url, protocol="rest")
    attach(chat, "long.pdf", scanned_pdf(*[picture()] * 100))
    expect(listed(chat, "In Context")).to_contain_text([re.compile(r"Extracting\.\.\. page \d+ of 100")])
    chat.box.fill("Sum it up")
    chat.box.press("Enter")
    expect(chat.page.get_by_text("Goes as soon as the files are read.")).to_be_visible()

    chat.button("Cancel extracting long.pdf").click()

    expect(chat.button("Extract again")).to_be_visible()
    expect(chat.button("Send")).to_be_disabled()
    expect(chat.box).to_have_value("Sum it up")
    assert agent.posts == []


def test_a_bad_file_names_its_cause_and_the_draft_stays(open_chat):
    chat = open_chat()
    chat.box.fill("My draft")

    attach(chat, "locked.pdf", text_pdf("Secret", locked=True))

    expect(chat.page.get_by_role("alert")).to_contain_text("password")
    expect(chat.box).to_have_value("My draft")


def test_language_data_waits_for_consent_and_text_for_review(fake_agent, open_chat, start_server, project, languages):
    data = (languages.folder / "eng.traineddata").read_bytes()
    mirror = fake_agent(get={"/eng": Play([data], headers={"Content-Type": "application/octet-stream"})})
    (project / "greenroom.yaml").write_text("ocr_data: tessdata\nreview_extracted_text: true\n")
    agent = fake_agent(whole({"output": "Filed."}))
    chat = open_chat(
        agent.url, protocol="rest", server=start_server(env={"GREENROOM_OCR_DATA_URL": f"{mirror.url}/eng"})
    )

    attach(chat, "photo.png", saved(picture()))
    expect(chat.page.get_by_role("alert")).to_contain_text(re.compile(r"OCR failed: .*4\.1 MB from 127\.0\.0\.1"))
    assert mirror.requests == []
    chat.button("Download language data").click()

    expect(chat.page.get_by_text("The text is held for review")).to_be_visible(timeout=90_000)
    chat.page.get_by_role("button", name="photo.png Goes as text").click()
    expect(chat.page.get_by_label("Extracted text")).to_have_value(re.compile("Invoice 4821"))
    chat.page.get_by_label("Extracted text").fill("Invoice 9999")
    chat.button("Save text").click()
    chat.button("Send").click()
    chat.turn(0)
    assert ["Invoice 9999" in post.json["message"] for post in agent.posts] == [True]


def test_a_conversation_from_history_needs_its_files_selected_again(fake_agent, open_chat):
    chat = open_chat(fake_agent(says("Ok.")).url)
    attach(chat, "terms.txt", b"The terms")
    expect(listed(chat, "In Context")).to_contain_text(["Goes as text"])
    chat.say("Remember the quokka")
    chat.button("New chat").first.click()
    expect(chat.turns).to_have_count(0)

    chat.page.get_by_text("Remember the quokka").click()

    expect(listed(chat, "Removed")).to_contain_text(["terms.txtSelect again to use"])
