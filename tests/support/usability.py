"""What axe-core cannot see: whether a screen works by keyboard, and whether it fits its window."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible

PHONE = {"viewport": {"width": 390, "height": 800}}

# Notes each stop of the Tab key. Members of a group that the arrow keys move through need no stop of their own.
_WATCH = """() => {
    const name = (e) => e.outerHTML.replace(/ class="[^"]*"|<svg.*?<\\/svg>/g, "").slice(0, 160);
    const shown = (e) => e.checkVisibility({visibilityProperty: true}) && e.getBoundingClientRect().width > 0;
    const layer = [...document.querySelectorAll("[role=dialog], [role=alertdialog], [role=menu]")].findLast(shown);
    const inGroup = "[role=tab], [role=option], [role^=menuitem], [type=radio], [role=tree] *, :disabled, [inert] *";
    const controls = [...(layer ?? document).querySelectorAll("button, a[href], input, select, textarea, summary")]
        .filter((e) => shown(e) && !e.matches(inGroup));
    const tour = window.tour = {problems: [], stops: new Set(), start: document.activeElement, done: false};
    tour.missed = () => controls.filter((e) => e.isConnected && !tour.stops.has(e)).map((e) => `no stop: ${name(e)}`);

    for (const e of (layer ?? document).querySelectorAll("button, a[href], input, select, textarea, h1, h2, p")) {
        let holder = e.parentElement;
        while (holder && !/auto|scroll/.test(getComputedStyle(holder).overflowX)) holder = holder.parentElement;
        const scrolls = holder && holder.scrollWidth > holder.clientWidth + 1;
        const meantTo = e.closest("[data-scrolls-sideways], [role=tablist], .react-flow, table, pre");
        const {left, right} = e.getBoundingClientRect();
        if (shown(e) && !meantTo && (scrolls || left < -1 || right > innerWidth + 1)) {
            tour.problems.push(`does not fit: ${name(e)}`);
        }
    }

    const look = (e) => [[e], [e, "::before"], [e, "::after"], [e.parentElement], [e.parentElement?.parentElement]]
        .map((part) => part[0] ? getComputedStyle(...part) : {})
        .map((style) => [style.outlineStyle, style.boxShadow, style.backgroundColor, style.borderColor]).join();
    // A text box shows its caret, and a tree its selected row.
    const marksItself = "textarea, input:not([type=radio], [type=checkbox]), [role=tree]";
    let last;
    tour.note = () => {
        const e = document.activeElement;
        if (last?.[0].isConnected && last[0] !== e && look(last[0]) === last[1] && !last[0].matches(marksItself)) {
            tour.problems.push(`no visible focus: ${name(last[0])}`);
        }
        last = undefined;
        if (e === document.body) return;
        if (tour.stops.has(e)) return (tour.done = true);
        tour.stops.add(e);
        if (layer && !layer.contains(e)) tour.problems.push(`left its dialog: ${name(e)}`);
        last = [e, look(e)];
        const {left, right, top, bottom} = e.getBoundingClientRect();
        const isClear = getComputedStyle(e).opacity === "0" && !e.matches("[type=radio]");
        if (right < 0 || left > innerWidth || bottom < 0 || top > innerHeight || isClear) {
            tour.problems.push(`out of sight when focused: ${name(e)}`);
        }
    };
    addEventListener("keyup", tour.note, true);
    return controls.length;
}"""
_FINDINGS = """() => {
    removeEventListener("keyup", tour.note, true);
    tour.start.focus();
    return [...tour.problems, ...tour.missed()];
}"""


def assert_usable(page):
    """Accessible in both themes, no wider than its window, and every control is a visible stop of the Tab key."""
    assert_accessible(page)
    controls = page.evaluate(_WATCH)
    for _ in range(controls + 20):
        for _ in range(5):
            page.keyboard.press("Tab")
        if page.evaluate("tour.done"):
            break
    findings = page.evaluate(_FINDINGS)
    assert not findings, "\n".join(findings)


def opened_by(control, role="dialog"):
    """Presses it, and gives the dialog or menu that opens, once that has the focus."""
    layers = control.page.locator(f"[role={role}]")
    control.wait_for()
    opened = layers.nth(layers.count())
    control.press("Enter")
    expect(opened.and_(control.page.locator(":focus-within"))).to_be_visible()
    return opened


def closes_back_to(control):
    """Escape closes what is open, and the focus returns."""
    # Away from any control, since Escape would close its tooltip first.
    control.page.locator("[role=dialog], [role=menu]").last.focus()
    expect(control.page.locator("[role=tooltip]")).to_have_count(0)
    control.page.keyboard.press("Escape")
    expect(control).to_be_focused()


def choose(menu_button, item):
    opened_by(menu_button, "menu").get_by_role("menuitem", name=item).press("Enter")


def switch_tab(page, name):
    page.get_by_role("tab", name=name, exact=True).press("Enter")
