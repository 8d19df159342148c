"""Images, made upright and opaque. Runs in the child process."""

import io
from collections.abc import Iterator

from PIL import Image, ImageOps, ImageStat

from greenroom.documents.errors import FileError, too_many_pages
from greenroom.documents.job import Job, PageText
from greenroom.documents.kinds import WEB_IMAGES
from greenroom.documents.ocr import Ocr

PREVIEW_SIDE = 2048
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")


class ImageReader:
    def __init__(self, job: Job, data: bytes) -> None:
        # Pillow's own ceiling would be a hidden limit.
        Image.MAX_IMAGE_PIXELS = None
        formats: tuple[str, ...] = _FORMATS
        if job.media_type == "image/heic":
            import pillow_heif

            pillow_heif.register_heif_opener()
            formats = ("HEIF", "AVIF")
        self._job = job
        self._image = Image.open(io.BytesIO(data), formats=formats)
        # A TIFF's frames are pages. Those of other formats are an animation or a depth map.
        self._count: int = getattr(self._image, "n_frames", 1) if self._image.format == "TIFF" else 1
        if self._count > job.most_pages:
            raise too_many_pages(job.name, self._count, job.most_pages)
        self.pages: int | None = self._count

    def check(self) -> bytes | None:
        for number in reversed(range(self._count)):
            self._load(number)
        return None if self._job.media_type in WEB_IMAGES else as_jpeg(self._page(0))

    def read(self) -> Iterator[PageText]:
        ocr = Ocr(self._job)
        for number in range(self._count):
            yield ocr.read(self._page(number))

    def _load(self, number: int) -> None:
        if self._count > 1:
            self._image.seek(number)
        megapixels = self._image.width * self._image.height / 1e6
        if megapixels > self._job.most_megapixels:
            raise FileError(
                "limit",
                f'"{self._job.name}" has {megapixels:.1f} megapixels, over the limit of {self._job.most_megapixels:g}. '
                "Scale it down, or raise limits.attachment_megapixels.",
            )
        self._image.load()

    def _page(self, number: int) -> Image.Image:
        self._load(number)
        return _opaque(_eight_bits(ImageOps.exif_transpose(self._image)))


def as_jpeg(image: Image.Image) -> bytes:
    image.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    out = io.BytesIO()
    image.convert("RGB").save(out, "JPEG", quality=88)
    return out.getvalue()


def _eight_bits(image: Image.Image) -> Image.Image:
    """A plain conversion clips a 16-bit scan to white."""
    if not image.mode.startswith(("I", "F")):
        return image
    floats = image.convert("F")
    brightest = floats.getextrema()[1]
    scale = 255 / brightest if isinstance(brightest, float) and brightest > 0 else 1
    return floats.point(lambda value: value * scale).convert("L")


def _opaque(image: Image.Image) -> Image.Image:
    """On white, unless what is drawn is itself light."""
    if not image.has_transparency_data:
        return image
    image = image.convert("RGBA")
    alpha = image.getchannel("A")
    drawn = ImageStat.Stat(image.convert("L"), alpha)
    is_light = drawn.count[0] > 0 and drawn.mean[0] > 127
    backdrop = Image.new("RGB", image.size, "black" if is_light else "white")
    backdrop.paste(image, mask=alpha)
    return backdrop
