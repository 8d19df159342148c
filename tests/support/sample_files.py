"""Files as people have them, made on the spot."""

import io
import zipfile
from pathlib import Path

import pillow_heif
import pypdfium2
import pytest
from PIL import Image, ImageDraw, ImageFont

from greenroom.documents.languages import find_languages
from tests.support.isolation import unavailable

LINES = ("Invoice 4821 from Northwind Traders", "Refund approved for the blue kettle")


@pytest.fixture
def languages(tmp_path):
    found = find_languages(["eng"], None, tmp_path)
    return unavailable("Tesseract's English data is not installed (tesseract-ocr-eng).") if found.missing else found


def made(name):
    """A file that LibreOffice or Chromium made."""
    return (Path(__file__).parents[1] / "fixtures" / "documents" / name).read_bytes()


def picture(lines=LINES, *, ink="black", paper="white", size=(900, 260), type_px=32, mode="RGB"):
    image = Image.new(mode, size, paper)
    write(image, lines, ink=ink, type_px=type_px)
    return image


def write(image, lines, *, ink="black", type_px=32, at=(40, 40)):
    try:
        font = ImageFont.truetype("DejaVuSans.ttf", type_px)
    except OSError:
        font = ImageFont.load_default(type_px)
    ImageDraw.Draw(image).multiline_text(at, "\n".join(lines), fill=ink, font=font, spacing=type_px // 2)


def saved(image, format="PNG", **options):
    out = io.BytesIO()
    if format == "HEIF":
        pillow_heif.from_pillow(image).save(out, enc_params={"preset": "ultrafast"}, **options)
    else:
        image.save(out, format, **options)
    return out.getvalue()


def pages_of(format, *images, **options):
    return saved(images[0], format, save_all=True, append_images=images[1:], **options)


def scanned_pdf(*images):
    return pages_of("PDF", *images, resolution=150)


def text_pdf(*pages, locked=False, behind=None, drawn=b"", annotations=()):
    """Each page is a line of text. `behind` is a picture that fills every page, and `drawn` is more of its content."""
    jpeg = saved(behind or Image.new("RGB", (1, 1)), "JPEG", quality=90)
    width, height = behind.size if behind else (1, 1)
    links = b" ".join(b"%d 0 R" % (6 + 2 * len(pages) + number) for number in range(len(annotations)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [%s] >> >>" % links,
        b"<< /Type /Pages /Count %d /Kids [%s] >>"
        % (len(pages), b" ".join(b"%d 0 R" % (6 + 2 * number) for number in range(len(pages)))),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        b"<< /Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%s> >>" % (b"1f" * 32, b"2e" * 32),
        _stream(
            jpeg,
            b"/Subtype /Image /Width %d /Height %d /ColorSpace /DeviceRGB /BitsPerComponent 8 /Filter /DCTDecode"
            % (width, height),
        ),
    ]
    for line in pages:
        drawing = b"q 432 0 0 125 0 0 cm /Scan Do Q " if behind else b""
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 432 125] /Contents %d 0 R /Annots [%s] "
            b"/Resources << /Font << /F 3 0 R >> /XObject << /Scan 5 0 R >> >> >>" % (len(objects) + 2, links),
            _stream(drawing + drawn + b" BT /F 12 Tf 20 12 Td (%s) Tj ET" % line.encode("cp1252")),
        ]
    objects += [b"<< /Type /Annot %s >>" % each for each in annotations]
    data, index = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(data)
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    lock = b"/Encrypt 4 0 R /ID [<00ff> <00ff>]" if locked else b""
    trailer = b"trailer\n<< /Size %d /Root 1 0 R %s >>\nstartxref\n%d\n%%%%EOF\n" % (len(objects) + 1, lock, len(data))
    return data + index + trailer


def _stream(content, fields=b""):
    return b"<< /Length %d %s >>\nstream\n%s\nendstream" % (len(content), fields, content)


def joined_pdf(*pdfs, rotation=0):
    whole, out = pypdfium2.PdfDocument.new(), io.BytesIO()
    for pdf in pdfs:
        whole.import_pages(pypdfium2.PdfDocument(pdf))
    for page in whole:
        page.set_rotation(rotation)
    whole.save(out)
    return out.getvalue()


def zipped(members):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def docx(body, **parts):
    namespace = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
    parts = {"document": f"<w:body>{body}</w:body>", **parts}
    return zipped(
        {f"word/{name}.xml": f'<w:{name} xmlns:w="{namespace}">{xml}</w:{name}>' for name, xml in parts.items()}
    )
