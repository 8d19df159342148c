import random

from ruamel.yaml import YAML

from greenroom.project.quick_yaml import root_node

OPENINGS = [("k: ", ""), ("k:\n  ", ""), ("k: [", "]"), ("k: {", "}"), ("- ", ""), ("", "")]
PIECES = [
    *"ab :[]{},?#|>'\"\\&*!%@-\t\r\n\x85\xa0\u2028\ufeffé😀",
    *("k: ", "- ", "? ", ", ", ": ", " #", "\n  ", "\n    ", "\r\n", "|-\n  ", ">\n  ", "|+\n ", "|2\n", "\\n", "\\/"),
    *("&x ", "*x", "!!str ", "---\n", "...\n", "<<: ", "http://x/y?z=1", "\\ud83d"),
]


def shape(node):
    if node.id == "scalar":
        return node.value, bool(node.style), node.value and node.start_mark.line
    return node.id, [tuple(map(shape, each)) if node.id == "mapping" else shape(each) for each in node.value]


def test_what_the_quick_parser_takes_means_the_same_to_the_one_that_edits(texts=8000):
    chance, taken = random.Random(1), 0
    for _ in range(texts):
        start, end = chance.choice(OPENINGS)
        text = start + "".join(chance.choices(PIECES, k=chance.randint(1, 8))) + end
        if node := root_node(text):
            taken += 1
            assert shape(node) == shape(YAML(typ="safe", pure=True).compose(text)), repr(text)
    assert taken > 1000
