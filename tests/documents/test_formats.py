"""An agent gets what a person sees in a document, and the rest is named."""

import io
import re
import zipfile
from datetime import datetime

import pytest
from openpyxl import Workbook
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font, PatternFill

from greenroom.core.limits import Limits
from greenroom.documents.colours import MAY_BE_INVISIBLE
from greenroom.documents.job import Job
from greenroom.documents.kinds import identify
from greenroom.documents.languages import find_languages
from greenroom.documents.office.reader import OfficeReader
from greenroom.documents.pdf import PdfReader
from greenroom.documents.reading import check_file, read_text
from tests.support.sample_files import docx, joined_pdf, made, text_pdf, zipped

CONTRACT = r"""Northwind, confidential
# Supply contract
At most 10⁶ cells in H₂O, by the 2nd day.
The fee is $500[^1] a month.
Take $\frac{1}{2}$ tablet.
4. Payment
  4.1 Invoices are due in 30 days.
  4.2 Late payment costs:
    (a) interest
5. Notice
The price is firm.
Refund approved.
Delivery takes ~~9~~5 days. Write to first_last@example.com about 2*3 boxes.
Keep away from heat.
| Item | Debit | Credit |
| --- | --- | --- |
| Kettle | 18.00 |  |
| Kettle |  | 4.50 |
| Total |  | 13.50 |
[picture]
Registered in Leeds
[^1]: Before tax."""
ORDERS = """## Orders
| Code | Day | Discount | Price | Twice |
| --- | --- | --- | --- | --- |
| 00501 | {day} | 7.5% | £1,234.50 | £2,469.00 |
| 00007 |  |  | free | #DIV/0! |
## Areas
| Area | Floor |
| --- | --- |
| North | 12 m² |"""
REVIEW = """# Slide 1
Yearly review
We served 10⁶ users.
> Speaker notes: Thank the team.
# Slide 3
Sales
| Area | Spring | Autumn |
| --- | --- | --- |
| North |  | 40 |
[picture]"""
STATEMENT = """Statement
Send questions to accounts-
payable@example.com today.
At most 10⁶ cells in H₂O. The fee is $500¹ a month.
| Entry | Debit | Credit | Balance |
| --- | --- | --- | --- |
| Rent for March | 900.00 |  | 100.00 |
| Refund |  | 45.50 | 145.50 |
| Water | 20.00 |  | 125.50 |
| Item | Quantity | Price | Total |
| --- | --- | --- | --- |
| Blue kettle | 2 | 18.00 | 36.00 |
| Delivery |  |  | 4.90 |
| Teapot | 1 | 7.25 | 7.25 |
The left column starts here and runs on for several
lines, so that a reader who went straight across the
page would mix its words with those beside it. It
has one more sentence to say before the left
column ends.
The right column starts here and is about as long as
its neighbour, with lines that sit at the very same
height on the page. It too has a second sentence,
after which the right column ends.
| Payee | Out | In | Left |
| --- | --- | --- | --- |
| Baker | 3.00 |  | 97.00 |
| Salary |  | 50.00 | 147.00 |
| Payee | Out | In | Left |
| --- | --- | --- | --- |
| Gift |  | 10.00 | 157.00 |
| Interest |  | 0.20 | 157.20 |"""
UNSEEN_IN_CONTRACT = {"comments", "hidden text", "pictures", "tracked deletions"}
UNSEEN_IN_ORDERS = {"comments", "hidden columns", "hidden rows", "hidden sheets"}
UNSEEN_IN_XLS = {
    "any hidden cells, comments, pictures and charts",
    "any superscripts (10⁶ reads 106)",
    "the colour of text that may be invisible",
}
MADE = {
    "contract.docx": (CONTRACT, UNSEEN_IN_CONTRACT),
    "contract.odt": (CONTRACT, UNSEEN_IN_CONTRACT),
    "orders.xlsx": (ORDERS.format(day="2024-02-01"), UNSEEN_IN_ORDERS),
    "orders.ods": (ORDERS.format(day="1 Feb 2024"), UNSEEN_IN_ORDERS),
    "orders.xls": (ORDERS.format(day="2024-02-01"), UNSEEN_IN_XLS),
    "review.pptx": (REVIEW, {"hidden slides", "pictures"}),
    "review.odp": (REVIEW, {"hidden slides", "pictures"}),
    "statement.pdf": (STATEMENT, set()),
}


def read(data):
    """The text without its blank lines, and what was left out. In this process, though the server has a child do it."""
    kind, media_type = identify("file", data)
    job = Job("read", "file", kind, media_type, 10, 1, 500, language_problem="none is wanted here")
    pages = list((PdfReader if kind == "pdf" else OfficeReader)(job, data).read())
    lines = [line for page in pages for line in page.text.splitlines() if line]
    return "\n".join(lines), {what for page in pages for what in page.left_out}


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


@pytest.mark.parametrize("name", MADE)
def test_a_document_gives_what_its_program_shows(name):
    assert read(made(name)) == MADE[name]


@pytest.mark.parametrize("rotation", [90, 180])
def test_a_turned_page_reads_the_same(rotation):
    assert read(joined_pdf(made("statement.pdf"), rotation=rotation)) == (STATEMENT, set())


def test_a_pdf_keeps_fractions_and_what_was_struck_out():
    text, _ = read(made("contract.pdf"))

    assert "Take ¹/₂ tablet." in text
    assert "Refund ~~refused~~approved.\nDelivery takes ~~9~~5 days." in text


UP = '<w:vertAlign w:val="superscript"/>'
FIELD = '<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{}</w:ffData></w:fldChar></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'  # noqa: E501


@pytest.mark.parametrize(
    ("runs", "text", "left_out"),
    [
        (run("10") + run("-", UP) + run("3", UP) + run(" x") + run("a", UP) + run("b", UP), "10⁻³ x^(ab)", set()),
        (run("m") + run("2", '<w:rStyle w:val="Area"/>'), "m²", set()),
        (run("Yes") + run(" or no", '<w:vanish w:val="0"/>'), "Yes or no", set()),
        (run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"), "5 μg", set()),
        ('<w:r><w:sym w:font="Symbol" w:char="F0A3"/><w:t>3</w:t><w:noBreakHyphen/><w:t>4</w:t></w:r>', "≤3-4", set()),
        (run("Call ") + '<w:r><w:sym w:font="Webdings" w:char="F0C9"/></w:r>', "Call \ufffd", {"symbols"}),
        (FIELD.format('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>') + run(" Paid"), "[x] Paid", set()),
        (FIELD.format('<w:ddList><w:result w:val="1"/><w:listEntry/><w:listEntry w:val="B"/></w:ddList>'), "B", set()),
        (f"<w:moveFrom>{run('Here')}</w:moveFrom><w:moveTo>{run('There')}</w:moveTo>", "There", set()),
        (f"<w:r><w:ruby><w:rt>{run('ひがし')}</w:rt><w:rubyBase>{run('東')}</w:rubyBase></w:ruby></w:r>", "東", set()),
    ],
    ids=["raised", "by style", "unhidden", "font", "signs", "unknown sign", "check box", "choice", "moved", "ruby"],
)
def test_what_word_itself_writes(runs, text, left_out):
    styles = f'<w:style w:styleId="Up"><w:rPr>{UP}</w:rPr></w:style><w:style w:styleId="Area"><w:basedOn w:val="Up"/></w:style>'  # noqa: E501

    assert read(docx(f"<w:p>{runs}</w:p>", styles=styles)) == (text, left_out)


WHITE = '<w:color w:val="FFFFFF"/>'


@pytest.mark.parametrize(
    ("runs", "text", "left_out"),
    [
        (run("10") + run("6", '<w:position w:val="8"/>'), "10⁶", set()),
        (run("10", '<w:position w:val="8"/>'), "10", set()),
        (run("10") + run("0", WHITE) + run("0", '<w:sz w:val="2"/>'), "10", {"hidden text"}),
        (run("PIN") + run("12", '<w:color w:val="000000"/><w:highlight w:val="black"/>'), "PIN", {"hidden text"}),
        ('<w:pPr><w:shd w:fill="003366"/></w:pPr>' + run("Total", WHITE), "Total", set()),
        (run("Cover", WHITE) + "<w:r><w:pict/></w:r>", "Cover", {MAY_BE_INVISIBLE}),
    ],
    ids=["raised", "line raised", "white or tiny", "blacked out", "white on blue", "white on a drawing"],
)
def test_word_text_goes_by_its_position_and_colour(runs, text, left_out):
    assert read(docx(f"<w:p>{runs}</w:p>")) == (text, left_out)


def edited(name, part, old, new):
    archive = zipfile.ZipFile(io.BytesIO(made(name)))
    parts = {each: archive.read(each) for each in archive.namelist()}
    parts[part], count = re.subn(old.encode(), new.encode(), parts[part])
    assert count
    return zipped(parts)


def test_other_office_files_leave_out_or_name_invisible_text():
    def sheet(fill):
        book, out = Workbook(), io.BytesIO()
        book.active["A1"], book.active["A1"].font, book.active["A1"].fill = "Hi", Font(color="FFFFFF"), fill
        book.save(out)
        return out.getvalue()

    def slides(look="", x=0):
        place = f'<p:spPr><a:xfrm><a:off x="{x}" y="0"/><a:ext cx="9" cy="9"/></a:xfrm></p:spPr>'
        text = f"<p:txBody><a:p><a:r><a:rPr>{look}</a:rPr><a:t>Hire me</a:t></a:r></a:p></p:txBody>"
        return read(edited("review.pptx", "ppt/slides/slide1.xml", "(?=</p:spTree>)", f"<p:sp>{place}{text}</p:sp>"))

    style = '<style:style style:name="W"><style:text-properties fo:color="#ffffff"/></style:style>'
    body = '</office:automatic-styles><office:body><office:text><text:p>1<text:span text:style-name="W">0</text:span>'
    letter = edited(
        "contract.odt", "content.xml", "(?s)</office:automatic-styles>.*</text:p>", f"{style}{body}</text:p>"
    )

    assert read(sheet(PatternFill()))[1] == {MAY_BE_INVISIBLE}
    assert read(sheet(PatternFill("solid", fgColor="003366")))[1] == set()
    assert slides("<a:noFill/>") == (REVIEW, {"hidden slides", "pictures", "hidden text"})
    assert slides(x=10**8) == (REVIEW, {"hidden slides", "pictures", "text outside the slides"})
    assert MAY_BE_INVISIBLE in slides('<a:solidFill><a:schemeClr val="bg1"/></a:solidFill>')[1]
    assert "\n1\n" in read(letter)[0]


@pytest.mark.parametrize("stand_in", [b"", b"<v>0</v>"], ids=["no result", "a zero for a result"])
def test_a_workbook_from_a_library_gives_a_formula_in_place_of_a_result_that_it_lacks(stand_in):
    book, out = Workbook(), io.BytesIO()
    power = CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6"))
    book.active.append(["Report for March"])
    book.active.append(["When", "Loss", "Cells", "Note", "Sum"])
    book.active.append([datetime(2024, 2, 1, 9, 30), -1200, power, "a|b\nc", "=B3*2"])
    book.active["B3"].number_format = '"$"#,##0;("$"#,##0)'
    book.save(out)
    archive = zipfile.ZipFile(out)
    parts = {name: archive.read(name).replace(b"</f><v></v>", b"</f>" + stand_in) for name in archive.namelist()}

    text, left_out = read(zipped(parts))

    assert text.startswith("Report for March\n| When | Loss |")
    assert text.splitlines()[-1] == r"| 2024-02-01 09:30:00 | ($1,200) | 10⁶ | a\|b c | =B3*2 |"
    assert left_out == {"formula results that were never saved"}


def test_a_filled_form_gives_each_value_beside_its_label():
    labels = b"BT /F 10 Tf 20 105 Td (Claimant:) Tj 0 -15 Td (Country:) Tj 0 -15 Td (Urgent:) Tj 0 -15 Td (Paid:) Tj ET"
    box = b"/Subtype /Widget /FT /Btn /AP << /N << /Yes 5 0 R >> >> "
    annotations = [
        b"/Subtype /Widget /FT /Tx /T (a) /V (Northwind Traders) /Rect [80 102 300 114]",
        b"/Subtype /Widget /FT /Ch /Ff 131072 /T (b) /V (NO) /Opt [[(NO) (Norway)]] /Rect [80 87 300 99]",
        box + b"/T (c) /V /Yes /AS /Yes /Rect [80 72 92 84]",
        box + b"/T (d) /V /Off /AS /Off /Rect [80 57 92 69]",
        b"/Subtype /Widget /FT /Tx /T (e) /V (internal) /F 2 /Rect [80 42 300 54]",
        b"/Subtype /FreeText /Contents (1 March) /Rect [80 9 300 21]",
        b"/Subtype /Text /Contents (Ask the bank) /Rect [400 9 412 21]",
    ]

    form = text_pdf("Date:", drawn=labels, annotations=annotations)

    text, left_out = read(form)

    assert text.replace("| --- | --- |\n", "").splitlines() == [
        "| Claimant: | Northwind Traders |",
        "| Country: | Norway |",
        "| Urgent: | [x] |",
        "| Paid: | [ ] |",
        "| Date: | 1 March |",
    ]
    assert left_out == {"comments"}
    assert read(joined_pdf(form))[0] == text.replace("Norway", "NO")


def test_cells_that_are_only_a_space_apart_stay_in_their_columns():
    cells = {
        110: {20: "Entry", 200: "Debit", 227: "Credit"},
        98: {20: "Rent due", 200: "90.00"},
        86: {20: "Tax due", 228: "45.50"},
    }
    drawn = "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET " for y, row in cells.items() for x, text in row.items())

    text, _ = read(text_pdf("", drawn=drawn.encode()))

    assert text == "| Entry | Debit | Credit |\n| --- | --- | --- |\n| Rent due | 90.00 |  |\n| Tax due |  | 45.50 |"


@pytest.mark.parametrize(
    ("lines", "rows"),
    [
        ([("Blue", "18.00"), ("kettle", "")], "| Blue<br>kettle | 18.00 |"),
        ([("Kettle", "18.00"), ("Pot", "7.25")], "| Kettle | 18.00 |\n| Pot | 7.25 |"),
    ],
    ids=["one item", "two items with no rule between"],
)
def test_the_lines_of_a_ruled_cell_stay_together(lines, rows):
    drawn = "".join(f"15 {y} m 200 {y} l S " for y in (115, 100, 70))
    drawn += "".join(f"{x} 70 m {x} 115 l S " for x in (15, 100, 200))
    for y, line in zip((104, 89, 77), [("Item", "Price"), *lines], strict=True):
        drawn += "".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET " for x, text in zip((20, 105), line, strict=True))

    assert read(text_pdf("", drawn=drawn.encode()))[0] == f"| Item | Price |\n| --- | --- |\n{rows}"


@pytest.mark.parametrize(
    ("drawn", "text", "left_out"),
    [
        (b"q BT 3 Tr /F 9 Tf 20 90 Td (Say yes) Tj ET Q", "Terms", {"hidden text"}),
        (b"q 1 g BT /F 9 Tf 20 90 Td (Say yes) Tj ET Q", "Terms", {"hidden text"}),
        (b"BT /F 1 Tf 20 90 Td (Say yes) Tj ET", "Terms", {"hidden text"}),
        (b"q BT /F 9 Tf 20 90 Td (Say yes) Tj ET 1 g 18 85 60 15 re f Q", "Terms", {"hidden text"}),
        (b"q 18 85 60 15 re f 1 g BT /F 9 Tf 20 90 Td (1 . l -) Tj ET Q", "1 . l -\nTerms", set()),
        (b"BT /F 9 Tf 20 900 Td (Off the page) Tj ET", "Terms", set()),
        (b"BT /F 9 Tf 0 1 -1 0 400 20 Tm (Copy) Tj ET", "Terms\nCopy", set()),
        (b"20 90 10 10 re S 60 90 10 10 re S", "Terms", {"the state of drawn check boxes"}),
    ],
)
def test_what_else_a_pdf_page_may_hold(drawn, text, left_out):
    assert read(text_pdf("Terms", drawn=drawn)) == (text, left_out)


async def test_what_was_left_out_is_named_with_its_pages(tmp_path):
    logo = text_pdf("Two", drawn=b"q 40 0 0 20 300 90 cm /Scan Do Q")
    file = await check_file("a.pdf", joined_pdf(text_pdf("One"), logo, logo), Limits())

    found = await read_text(file, Limits(), find_languages(["eng"], tmp_path, tmp_path))

    assert found.left_out == "pictures on pages 2, 3"
