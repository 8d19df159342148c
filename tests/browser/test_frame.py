"""The frame around every feature: panes, themes, the palette, banners and the page's address."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.frame import button, field, history_rows


def run_command(page, words):
    page.keyboard.press("Control+k")
    page.get_by_role("combobox", name="Search commands").fill(words)
    page.keyboard.press("Enter")


def test_panes_and_theme_are_set_by_keyboard_and_remembered(start_server, open_page):
    page = open_page(start_server("demo"), color_scheme="light")
    send(page, "What is the weather in Paris?")
    expect(history_rows(page)).to_contain_text(["It is 18 C in Paris."])
    expect(page).to_have_title("What is the weather in Paris? · Greenroom")
    assert_accessible(page)
    history, inspector = (page.get_by_role("complementary", name=name) for name in ("History", "Inspector"))

    page.mouse.move(260, 500)
    page.mouse.down()
    page.mouse.move(320, 500)
    page.mouse.up()
    page.get_by_role("separator", name="Resize the left pane").press("ArrowRight")
    button(page, "Command palette").click()
    expect(page.get_by_role("dialog", name="Command palette")).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("Escape")
    expect(button(page, "Command palette")).to_be_focused()
    run_command(page, "hide insp")
    run_command(page, "dark")
    page.reload()

    expect(history).to_have_css("width", "336px")
    expect(inspector).to_be_hidden()
    expect(page.locator("body")).to_have_css("background-color", "rgb(20, 22, 21)")
    button(page, "History").click()
    page.reload()
    expect(button(page, "New chat")).to_be_visible()
    expect(history).to_be_hidden()


def test_on_a_phone_history_is_a_drawer_and_the_inspector_a_sheet(server, open_page):
    server.say(server.conversation(), "What is the weather in Paris?")
    page = open_page(server, viewport={"width": 390, "height": 780})

    button(page, "History").click()
    expect(history_rows(page)).to_have_count(1)
    assert_accessible(page)
    history_rows(page).get_by_role("link").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(page.get_by_role("log")).to_contain_text("It is 18 C in Paris.")
    for control in page.get_by_role("banner").get_by_role("button").all():
        expect(control).to_be_in_viewport(ratio=1)

    button(page, "Inspector").click()
    expect(page.get_by_role("dialog", name="Inspector")).to_have_css("width", "390px")
    page.keyboard.press("Escape")
    expect(button(page, "Inspector")).to_be_focused()

    page.set_viewport_size({"width": 1440, "height": 900})
    expect(page.get_by_role("complementary", name="Inspector")).to_be_visible()
    page.set_viewport_size({"width": 390, "height": 780})
    expect(button(page, "Inspector")).to_have_attribute("aria-expanded", "false")


def test_a_mistake_in_the_config_file_shows_until_it_is_fixed(project, start_server, open_page, fake_agent):
    url = fake_agent().url
    config = project / "greenroom.yaml"
    config.write_text(f"agents:\n  weather:\n    url: {url}\n")
    server = start_server()
    page = open_page(server)
    expect(button(page, "Agent: weather")).to_be_visible()

    config.write_text(f"agents:\n  weather:\n    uri: {url}\n")
    expect(page.get_by_text("greenroom.yaml:3")).to_contain_text('Did you mean "url"?')
    expect(field(page, "Agent address")).to_have_value(url)

    config.write_text(f"agents:\n  weather:\n    url: {url}/v1\n")
    expect(page.get_by_text("greenroom.yaml:3")).to_be_hidden()
    expect(field(page, "Agent address")).to_have_value(f"{url}/v1")

    server.stop()
    expect(page.get_by_text("Greenroom is not answering")).to_be_visible()


def test_links_to_what_does_not_exist_say_so(server, open_page):
    page = open_page(server, "/?agent=nobody")
    expect(page.get_by_role("heading", name="Agent not found", exact=True)).to_be_visible()

    page.goto(f"{server.url}/?chat=playground-unknown")
    expect(page.get_by_role("heading", name="Conversation not found")).to_be_visible()
    button(page, "Start again").click()
    page.get_by_role("button", name="Try the demo agent").click()
    expect(field(page, "Message")).to_be_focused()


def test_closing_the_inspector_keeps_the_keyboards_place(start_server, open_page):
    page = open_page(start_server("demo"))

    page.get_by_role("button", name="Close inspector").press("Enter")

    expect(page.get_by_role("button", name="Inspector", exact=True)).to_be_focused()
