"""The parts of the docs that follow from the code. Run this module to rewrite them."""

import io
import re
from pathlib import Path

from rich.console import Console

from greenroom.cli import COMMANDS, build_app
from greenroom.core.agent import Agent
from greenroom.core.limits import Limits
from greenroom.protocols import registry

DOCS = Path(__file__).parents[1] / "docs"
_BLOCK = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.S)
_ABILITIES = {
    "streaming": "streams",
    "reasoning": "reasoning",
    "tool_calls": "tool calls",
    "client_tools": "client tools",
    "sub_agents": "sub-agents",
    "usage": "usage",
    "approval": "approval",
    "state": "state",
    "forks": "forks",
    "lists_conversations": "lists chats",
}


def _table(head, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *rows))


def protocols():
    def row(label, has):
        kinds = dict.fromkeys(
            "PDF" if "pdf" in each else each.partition("/")[0].replace("*", "any") for each in has.file_types
        )
        marks = ["yes" if getattr(has, ability) else "" for ability in _ABILITIES]
        return [label, *marks, "agent" if has.history == "agent" else "Greenroom", ", ".join(kinds)]

    python = registry.adapter_class("python")
    rows = [row("agent object", python.abilities_of(Agent(preset="openai_agents"))), row("callable", python.abilities)]
    for name in sorted(registry.BUILT_IN.keys() - {"demo", "python"}):
        rows.append(row(f"`{name}`", registry.adapter_class(name).abilities))
    return _table(["protocol", *_ABILITIES.values(), "history held by", "native files"], rows)


def limits():
    fields = Limits.model_fields.items()
    rows = ([f"`{name}`", "unset" if f.default is None else f"{f.default:,}", f.description] for name, f in fields)
    return _table(["setting", "default", "limits"], rows)


def commands():
    def section(app, words):
        text = io.StringIO()
        app.help_print(words, console=Console(file=text, width=200))
        lines = "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())
        return f"\n## greenroom {' '.join(words)}\n\n```\n{lines}\n```\n"

    app = build_app()
    app.help_formatter = "plain"
    below = {name: [[name, each] for each in app[name] if not each.startswith("-")] or [[name]] for name in COMMANDS}
    return "".join(section(app, words) for group in below.values() for words in group)


def refreshed(page):
    makers = {"protocols": protocols, "limits": limits, "commands": commands}
    return _BLOCK.sub(lambda block: block[1] + makers[block[2]]() + block[3], page.read_text("utf-8"))


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page), "utf-8")
