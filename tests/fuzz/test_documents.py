"""Word files and text files with something changed."""

import codecs
from contextlib import suppress

from greenroom.documents.docx import DocxReader
from greenroom.documents.errors import FileError
from greenroom.documents.job import Job
from greenroom.documents.kinds import DOCX, clean_name, decode_text, identify
from tests.fuzz.effort import fuzzed
from tests.fuzz.mutation import any_text, garbled_bytes
from tests.support.sample_files import docx

SHOWN = ("w:p", "w:r", "w:ins", "w:tbl", "w:tr", "w:tc", "w:hyperlink")
HIDDEN = ("w:del", "w:moveFrom", "w:pPr")
WORD = docx("<w:p><w:r><w:t>Refund</w:t></w:r></w:p>")


@fuzzed(40)
def test_a_word_file_gives_what_is_shown_in_order_however_it_is_nested(random):
    shown = []

    def element(depth, is_shown):
        if depth == 0:
            word = f"w{random.randrange(1000)}\u20ac"
            shown.extend([word] * is_shown)
            return f"<w:t>{word}</w:t>{random.choice(['', '<w:br/>', '<w:tab/>'])}"
        tag = random.choice([*SHOWN, *SHOWN, *HIDDEN])
        inner = "".join(element(depth - 1, is_shown and tag in SHOWN) for _ in range(random.randrange(4)))
        return f"<{tag}>{inner}</{tag}>"

    reader = DocxReader(Job("read", "a.docx", "docx", DOCX, 1, 1, 100), docx(element(4, True)))

    assert "".join(next(reader.read()).text.split()) == "".join(shown)


@fuzzed(200)
def test_any_upload_is_given_a_type_or_refused(random):
    """This much runs in the server. A reader's own failure, in its child process, is always a damaged file."""
    text = "<?xml?><svg>caf\xe9</svg>"
    sample = random.choice([WORD, WORD, text.encode(), text.encode("utf-16"), codecs.BOM_UTF32_LE, b'{"a": [1]}'])
    name, data = clean_name(any_text(random)), garbled_bytes(sample, random)

    with suppress(FileError):
        kind, _ = identify(name, data)
        (name + (decode_text(name, data) if kind == "text" else "")).encode()
