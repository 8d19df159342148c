"""axe-core, run on a page as it stands."""

from pathlib import Path

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
_FINDINGS = """async (options) => (await axe.run({resultTypes: ["violations"], ...options})).violations
    .filter(rule => ["serious", "critical"].includes(rule.impact))
    .flatMap(rule => rule.nodes.map(node => `${rule.id}: ${node.html.slice(0, 160)} ${node.failureSummary}`))"""
#: A theme changes only colours, so the other rules need one run.
_OPTIONS = {"dark": {"runOnly": ["color-contrast", "link-in-text-block"]}, "light": {}}


def assert_accessible(page):
    """Fails on any serious or critical finding, in the light theme or the dark one. Leaves the page light."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    findings = []
    for theme, options in _OPTIONS.items():
        # With motion off, no colour is measured halfway through a transition.
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        findings += [f"{theme} theme, {finding}" for finding in page.evaluate(_FINDINGS, options)]
    assert not findings, "\n\n".join(findings)
