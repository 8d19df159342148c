"""Finds things in the app's frame, as a user would: by role and name."""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(within, name):
    return within.get_by_role("textbox", name=name, exact=True)


def choose_from_menu(page, item):
    button(page, "More").click()
    page.get_by_role("menu").get_by_text(item, exact=True).click()


def history_rows(page):
    return page.get_by_role("navigation", name="Past conversations").get_by_role("listitem")


def save_dialog(page, label="Save"):
    button(page.get_by_role("dialog"), label).click()
    page.get_by_role("dialog").wait_for(state="hidden")
