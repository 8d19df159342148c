import asyncio
import random
import sys

import pypdfium2
import pytest
from PIL import Image, ImageChops, ImageFilter

from greenroom.core.limits import Limits
from greenroom.documents.errors import FileError
from greenroom.documents.images import ImageReader
from greenroom.documents.job import Job
from greenroom.documents.languages import find_languages
from greenroom.documents.reading import check_file, read_text
from tests.support.sample_files import LINES, joined_pdf, made, pages_of, picture, saved, scanned_pdf, text_pdf, write

ORIENTATION = 0x0112


@pytest.fixture(autouse=True)
def no_programs_on_the_path(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


async def read(data, languages, on_page=None, **limits):
    return await read_text(await check_file("upload", data, Limits()), Limits(**limits), languages, on_page)


def phone_photo(format):
    """Stored on its side, a little askew and soft, with a shadow across it."""
    page = picture(size=(1500, 1100), type_px=64, paper="#f4efe2", ink="#222")
    page = page.rotate(-1, Image.Resampling.BICUBIC, fillcolor="#f4efe2").filter(ImageFilter.GaussianBlur(1.2))
    light = Image.linear_gradient("L").rotate(90).resize(page.size).point(lambda level: 70 + level * 185 // 255)
    stored = ImageChops.multiply(page, light.convert("RGB")).transpose(Image.Transpose.ROTATE_90)
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    return saved(stored, format, exif=exif.tobytes(), quality=80)


def mirrored_selfie():
    """No turning can undo a mirror image, so only its tag can have set this one right."""
    exif = Image.Exif()
    exif[ORIENTATION] = 5
    return saved(picture().transpose(Image.Transpose.TRANSPOSE), "JPEG", exif=exif)


def window_with_dark_title_bar():
    window = Image.new("RGB", (1280, 720), "white")
    window.paste("#202124", (0, 0, 1280, 120))
    write(window, LINES[:1], ink="#e8eaed", type_px=14, at=(40, 50))
    write(window, LINES[1:], ink="#3c4043", type_px=14, at=(40, 200))
    return saved(window)


IMAGES = {
    "screenshot": window_with_dark_title_bar,
    "dark mode": lambda: saved(picture(ink="#9da5b4", paper="#21252b", type_px=14), "WEBP", quality=90),
    "phone JPEG": lambda: phone_photo("JPEG"),
    "phone HEIC": lambda: phone_photo("HEIF"),
    "mirrored by its tag": mirrored_selfie,
    "black on transparent": lambda: saved(picture(mode="RGBA", paper=(0, 0, 0, 0))),
    "white on transparent": lambda: saved(picture(mode="RGBA", ink="white", paper=(255, 255, 255, 0))),
    "upside-down GIF": lambda: saved(picture().rotate(180), "GIF"),
    "16-bit scan": lambda: saved(picture(mode="I", ink=9000, paper=60000).convert("I;16"), "TIFF"),
    "two-frame TIFF": lambda: pages_of("TIFF", picture(LINES[:1]), picture(LINES[1:])),
    "scanned PDF": lambda: scanned_pdf(picture()),
    "sideways scan": lambda: scanned_pdf(picture().rotate(90, expand=True)),
    "rotated PDF page": lambda: joined_pdf(scanned_pdf(picture().rotate(90, expand=True)), rotation=90),
}


@pytest.mark.parametrize("name", IMAGES)
async def test_pictures_of_text_give_their_words(name, languages):
    found = await read(IMAGES[name](), languages)

    # In a photo of sans-serif type, Tesseract cannot always tell "I" from "i".
    assert found.text.lower().split() == " ".join(LINES).lower().split()
    assert found.used_ocr


async def test_a_mixed_pdf_is_read_page_by_page_and_a_blank_page_is_no_error(languages):
    numbered_scan = text_pdf("Page 3", behind=picture(LINES[1:]))
    pdf = joined_pdf(text_pdf("Café total: 18,50 €"), scanned_pdf(picture([])), numbered_scan)
    progress = []

    async def on_page(done):
        progress.append(done)

    found = await read(pdf, languages, on_page)

    assert " ".join(found.text.split()) == "Café total: 18,50 € Refund approved for the blue kettle Page 3"
    assert progress == [1, 2, 3]


async def test_a_scan_is_read_although_a_long_footer_was_stamped_on_it(languages, tmp_path):
    footer = "This copy was downloaded from the archive and is for reference only. " * 4
    pdf = text_pdf("", behind=picture(), drawn=b"BT /F 3 Tf 5 5 Td (%s) Tj ET" % footer.encode())

    found = await read(pdf, languages)
    without_ocr = await read(pdf, find_languages(["eng"], tmp_path, tmp_path))

    assert all(line in found.text for line in (*LINES, footer.strip()))
    assert without_ocr == (footer.strip(), False, "pictures")


async def test_the_rows_of_a_ruled_invoice_keep_their_numbers_in_a_scan_that_lies_askew(languages):
    page = pypdfium2.PdfDocument(made("statement.pdf"))[0].render(scale=2.8, crop=(0, 480, 0, 0)).to_pil()

    found = await read(saved(page.rotate(1, Image.Resampling.BICUBIC, fillcolor="white")), languages)

    assert "| Rent for March | 900.00 |  | 100.00 |\n| Refund |  | 45.50 | 145.50 |" in found.text
    assert "| Blue kettle | 2 | 18.00 | 36.00 |\n| Delivery |  |  | 4.90 |\n| Teapot | 1 | 7.25 | 7.25 |" in found.text


async def test_a_photo_without_words_gives_no_noise(languages):
    blobs = Image.frombytes("RGB", (40, 30), random.Random(1).randbytes(3600)).resize(
        (640, 480), Image.Resampling.BICUBIC
    )

    with pytest.raises(FileError, match="OCR failed: no text was found"):
        await read(saved(blobs, "JPEG"), languages)


async def test_language_data_is_needed_only_by_pages_that_need_ocr(tmp_path):
    none = find_languages(["eng"], tmp_path, tmp_path)

    assert await read(text_pdf("First page", "Second page"), none) == ("First page\n\nSecond page", False, None)
    with pytest.raises(FileError, match=r"OCR failed: there is no language data \(eng.traineddata\)"):
        await read(saved(picture()), none)


async def test_damaged_language_data_is_named_as_the_cause(tmp_path):
    (tmp_path / "eng.traineddata").write_text("<html>Not Found</html>")

    with pytest.raises(FileError, match='language data for "eng" is damaged'):
        await read(saved(picture()), find_languages(["eng"], tmp_path, tmp_path))


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"extraction_timeout_s": 0.01}, r"took over 0.01 s.*limits.extraction_timeout_s"),
        ({"extraction_memory_mb": 60}, r"needs over 60 MB of memory.*limits.extraction_memory_mb"),
    ],
)
async def test_reading_stops_at_its_caps(limits, message, languages):
    with pytest.raises(FileError, match=message):
        await read(saved(picture(size=(4000, 3000))), languages, **limits)


async def test_cancelling_kills_the_child_process(languages, monkeypatch):
    children, first_page, start = [], asyncio.Event(), asyncio.create_subprocess_exec

    async def watched(*command, **options):
        children.append(await start(*command, **options))
        return children[-1]

    async def on_page(_):
        first_page.set()

    monkeypatch.setattr(asyncio, "create_subprocess_exec", watched)
    reading = asyncio.create_task(read(scanned_pdf(*[picture()] * 100), languages, on_page))
    await first_page.wait()
    reading.cancel()
    await asyncio.wait([reading])

    assert children[-1].returncode == -9


def test_a_missing_tesseract_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "tesserocr", None)
    job = Job("read", "scan.png", "image", "image/png", most_pages=1, most_megapixels=1, memory_mb=100)

    with pytest.raises(FileError, match="OCR failed: Tesseract is missing"):
        list(ImageReader(job, saved(picture())).read())


@pytest.mark.slow
async def test_a_superscript_in_a_picture_is_named_as_doubtful(languages):
    page = picture(["At most 10     cells"])
    write(page, ["6"], type_px=22, at=(222, 34))

    assert "superscripts" in (await read(saved(page), languages)).left_out
    assert (await read(saved(picture(["Type it's 20°C"])), languages)).left_out is None
