from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.frame import button, field
from tests.support.processes import eventually


def test_settings_are_checked_confirmed_and_written_to_the_config_file(project, server, open_page):
    config = project / "greenroom.yaml"
    config.write_text("# Mine\nlimits:\n  mock_rounds: 2\n")
    page = open_page(server)
    page.get_by_role("link", name="Settings").click()
    files, days = field(page, "Files per message"), field(page, "Keep conversations (days)")

    page.get_by_role("switch", name="Allow file uploads").click()
    files.fill("many")
    files.press("Enter")
    expect(files).to_have_accessible_description("Give a whole number, such as 30.")
    files.fill("0")
    files.press("Enter")
    expect(page.get_by_text("greater than 0")).to_be_visible()
    assert_accessible(page)
    files.fill("3")
    files.press("Enter")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()

    days.fill("30")
    days.press("Enter")
    button(page, "Cancel").click()
    expect(days).to_have_value("")
    assert "retention_days" not in config.read_text()
    days.fill("30")
    days.press("Enter")
    button(page, "Delete older ones").click()
    eventually(lambda: "retention_days: 30" in config.read_text())
    button(page, "Restore the default").last.click()
    expect(field(page, "Rounds of mocked tools")).to_have_value("500")

    assert config.read_text() == "# Mine\nlimits:\n  attachments: 3\nuploads: false\nretention_days: 30\n"
