"""Uploads with something changed, and pages with words anywhere."""

import codecs
import re
from contextlib import suppress

from greenroom.documents.errors import FileError
from greenroom.documents.kinds import clean_name, decode_text, identify
from greenroom.documents.layout import Layout, Piece
from tests.fuzz.effort import fuzzed
from tests.fuzz.mutation import any_text, garbled_bytes
from tests.support.sample_files import docx

WORD = docx("<w:p><w:r><w:t>Refund</w:t></w:r></w:p>")


@fuzzed(60)
def test_no_word_is_lost_or_doubled_wherever_it_stands_on_a_page(random):
    pieces = []
    for number in range(random.randrange(40)):
        left, width = random.choice([0, 100, 200, 300, random.randrange(400)]), random.choice([20, 60, 250])
        word = "".join(chr(ord("a") + int(digit)) for digit in f"{number:02}") * (width // 10) + random.choice("z7")
        pieces.append(Piece(word, left, left + width, 12 * random.randrange(20), 10))
    words = [piece.text for piece in pieces]

    found = re.findall(r"\w+", Layout().text(pieces))

    assert sorted(found) == sorted(words)


@fuzzed(200)
def test_any_upload_is_given_a_type_or_refused(random):
    """This much runs in the server. A reader's own failure, in its child process, is always a damaged file."""
    text = "<?xml?><svg>caf\xe9</svg>"
    sample = random.choice([WORD, WORD, text.encode(), text.encode("utf-16"), codecs.BOM_UTF32_LE, b'{"a": [1]}'])
    name, data = clean_name(any_text(random)), garbled_bytes(sample, random)

    with suppress(FileError):
        kind, _ = identify(name, data)
        (name + (decode_text(name, data) if kind == "text" else "")).encode()
