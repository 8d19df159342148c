"""axe-core, run on a page as it stands."""

from pathlib import Path

AXE = Path(__file__).parents[2] / "web/node_modules/axe-core/axe.min.js"
_FINDINGS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(rule => ["serious", "critical"].includes(rule.impact))
    .flatMap(rule => rule.nodes.map(node => `${rule.id}: ${node.html.slice(0, 160)} ${node.failureSummary}`))"""


def assert_accessible(page):
    """Fails on any serious or critical finding, in the light theme or the dark one. Leaves the page light."""
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text(encoding="utf-8"))
    findings = []
    for theme in ("dark", "light"):
        # With motion off, no colour is measured halfway through a transition.
        page.emulate_media(color_scheme=theme, reduced_motion="reduce")
        findings += [f"{theme} theme, {finding}" for finding in page.evaluate(_FINDINGS)]
    assert not findings, "\n\n".join(findings)
