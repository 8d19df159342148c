import codecs
import io

import pytest
from PIL import Image

from greenroom.core.limits import Limits
from greenroom.documents.errors import FileError
from greenroom.documents.kinds import OFFICE_TYPES, clean_name, identify
from greenroom.documents.reading import check_file
from greenroom.workspace.local_files import document_from
from greenroom.workspace.workspace import Workspace
from tests.support.fake_agent import says
from tests.support.sample_files import docx, made, pages_of, picture, saved, text_pdf, zipped

TABLE = "item;price\nCafé “crème”;18,50 €\n"


def half(data):
    return data[: len(data) // 2]


@pytest.fixture
def read(project):
    return lambda name, data: document_from(Workspace(project), name, data, Limits())


@pytest.mark.parametrize(
    ("make", "media_type"),
    [
        (lambda: saved(picture(), "JPEG"), "image/jpeg"),
        (lambda: saved(picture(), "HEIF"), "image/heic"),
        (lambda: text_pdf("Hello"), "application/pdf"),
        (lambda: docx(""), OFFICE_TYPES["docx"]),
        (lambda: b' {"id": 1}', "application/json"),
        (lambda: b"[see above] and %PDF-1.4", "text/plain"),
        (lambda: b"BMW and Audi sales", "text/plain"),
        (lambda: b'<?xml version="1.0"?>\n<svg onload="alert(1)"/>', "image/svg+xml"),
        (lambda: b"<!DOCTYPE html><script>alert(1)</script>", "text/html"),
    ],
)
def test_the_type_is_judged_by_content_and_not_by_name(make, media_type):
    assert identify("picture.png", make())[1] == media_type


@pytest.mark.parametrize(
    "data",
    [
        TABLE.encode(),
        TABLE.encode("utf-8-sig"),
        TABLE.replace("\n", "\r\n").encode("cp1252"),
        TABLE.encode("utf-16"),
        TABLE.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TABLE.encode("utf-16-be"),
    ],
    ids=["utf-8", "utf-8 with mark", "windows", "utf-16", "utf-16 without mark", "utf-16 big-endian"],
)
async def test_text_reaches_the_agent_as_utf_8_however_it_was_saved(data, read):
    document = await read("prices.csv", data)

    assert (document.media_type, document.text, document.data) == ("text/csv", TABLE, TABLE.encode())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Café", "cp1252"),
        ("Où", "cp1252"),
        ("姓名,城市\n张三,北京\n李四,上海\n", "gbk"),
        ("こんにちは、世界。", "cp932"),
        ("Привет, как дела?", "cp1251"),
        ("ecrã", "cp1252"),
        ("Siparişiniz değiştirildi, teşekkürler.", "cp1254"),
        ("お支払いは来週の月曜日です。", "euc_jp"),
        pytest.param("Małgorzata Dąbrowska,Łódź,zapłacone\n" * 9, "cp1250", id="Polish"),
        pytest.param("Ευχαριστούμε πολύ, φίλε μου, φεύγει.\n", "cp1253", id="Greek"),
        pytest.param("ההזמנה שלך נשלחה היום בבוקר.\n", "cp1255", id="Hebrew"),
        pytest.param("تم إرسال طلبك اليوم في الصباح.\n", "cp1256", id="Arabic"),
        ("a½", "utf-8"),
        ('<meta charset="windows-1252">é', "utf-8"),
        pytest.param("a " * 200_000 + "café au lait", "cp1252", id="a late accent in Windows-1252"),
        pytest.param("a " * 200_000 + "café au lait", "utf-8", id="a late accent in UTF-8"),
    ],
)
async def test_the_encoding_is_told_from_the_content(text, encoding, read):
    assert (await read("notes.txt", text.encode(encoding))).text == text


async def test_a_heic_photo_without_words_is_offered_as_a_jpeg(read):
    document = await read("sky.heic", saved(picture([], paper="skyblue"), "HEIF"))

    assert (document.media_type, document.text) == ("image/jpeg", None)
    assert Image.open(io.BytesIO(document.data), formats=["JPEG"]).size == (900, 260)


def locked_odt():
    manifest = "<manifest><file-entry><encryption-data/></file-entry></manifest>"
    return zipped({"mimetype": OFFICE_TYPES["odt"], "META-INF/manifest.xml": manifest, "content.xml": "?"})


REFUSED = {
    "empty": (lambda: b"", "is empty"),
    "only a byte order mark": (lambda: codecs.BOM_UTF8 + b" \r\n", "is empty"),
    **{
        f"half a {format}": (lambda format=format: half(saved(picture(), format)), "truncated or damaged image")
        for format in ("PNG", "JPEG", "WEBP", "GIF", "TIFF", "HEIF")
    },
    "text cut within a character": (lambda: "東京".encode()[:-1], "truncated or damaged text file"),
    "half a PDF": (lambda: half(text_pdf("One", "Two")), "truncated or damaged PDF"),
    "half a DOCX": (lambda: half(docx("<w:p/>")), "truncated or damaged office file"),
    "broken XML in a DOCX": (lambda: docx("<w:p>"), "truncated or damaged DOCX"),
    "DOCX that unpacks to too much": (lambda: docx(" " * 40_000_000), "needs over 512 MB of memory"),
    "locked PDF": (lambda: text_pdf("Secret", locked=True), "password-protected"),
    "locked DOCX": (lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage\0".encode("utf-16-le"), "password-protected"),
    "locked ODT": (locked_odt, "password-protected"),
    "old Word file": (lambda: made("contract.doc"), "Word's old format. Save it as .docx or PDF"),
    "old slides": (lambda: b"\xd0\xcf\x11\xe0" + "PowerPoint Document\0".encode("utf-16-le"), "Save it as .pptx"),
    "archive": (lambda: zipped({"a.txt": "a"}), "not a type that can be attached"),
    "program": (lambda: b"\x7fELF\x02\x01\x01" + bytes(range(256)), "not a type that can be attached"),
    "bytes": (lambda: b"x" * 1_000_001, r"over the limit of 1 MB.*limits.attachment_bytes"),
    "PDF pages": (lambda: text_pdf("1", "2", "3"), r"3 pages, over the limit of 2.*limits.attachment_pages"),
    "TIFF pages": (lambda: pages_of("TIFF", *[picture(mode="1")] * 3), "3 pages, over the limit of 2"),
    "pixels": (lambda: saved(Image.new("1", (9000, 6000))), r"54.0 megapixels.*limits.attachment_megapixels"),
}


@pytest.mark.parametrize("name", REFUSED)
async def test_a_file_that_cannot_be_used_is_refused_with_its_cause(name):
    make, cause = REFUSED[name]

    with pytest.raises(FileError, match=f'"report" .*{cause}'):
        await check_file(
            "report", make(), Limits(attachment_bytes=1_000_000, attachment_pages=2, extraction_memory_mb=512)
        )


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ("../../etc/passwd", "passwd"),
        ("C:\\Users\\me\\Résumé.pdf", "Résumé.pdf"),
        ("a\r\nSet-Cookie: b.txt", "a  Set-Cookie: b.txt"),
        ("photo\u202egnp.exe\0", "photognp.exe"),
        ("..", "file"),
        (None, "file"),
    ],
)
def test_a_name_loses_its_folders_and_control_characters(given, kept):
    assert clean_name(given) == kept


async def test_a_picture_without_language_data_is_kept_and_the_cause_is_logged(read, project, caplog):
    (project / "greenroom.yaml").write_text("ocr_data: nowhere")

    assert (await read("shot.png", saved(picture()))).text is None
    assert "shot.png: OCR failed: there is no language data" in caplog.text


def test_send_attaches_a_file_and_names_one_that_is_bad_or_read_in_part(cli, project, fake_agent):
    agent = fake_agent(says("Read."))
    (project / "prices.csv").write_bytes(TABLE.encode("cp1252"))
    (project / "empty.txt").touch()
    (project / "review.pptx").write_bytes(made("review.pptx"))

    [turn] = cli.turns(agent.url, "Total?", "--file", "prices.csv")
    refused = cli("send", agent.url, "Total?", "--file", "empty.txt")

    assert (
        agent.posts[0].json["messages"][-1]["content"]
        == f'Total?\n\n<document name="prices.csv">\n{TABLE}\n</document>'
    )
    assert turn["input"]["files"][0]["sent_as"] == "text"
    assert (refused.returncode, len(agent.posts)) == (2, 1)
    assert '"empty.txt" is empty' in refused.stderr
    partly = cli("send", agent.url, "Sales?", "--file", "review.pptx")
    assert 'Left out of the text of "review.pptx": hidden slides; pictures.' in partly.stderr
    (project / "a.greenroom.yaml").write_text("agent: demo\nsteps: [send_user_message: {files: [review.pptx]}]")
    assert '"review.pptx": hidden slides; pictures.' in cli("test").stdout
