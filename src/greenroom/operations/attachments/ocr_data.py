"""Whether scans can be read here, and fetching the language data that they need."""

from importlib.util import find_spec

from pydantic import Field

from greenroom.core.errors import ForbiddenError
from greenroom.core.scope import Scope
from greenroom.core.values import Value
from greenroom.documents.languages import ENGLISH_BYTES, download_english, english_url
from greenroom.net.network import Network
from greenroom.workspace.local_files import ocr_languages, own_language_folder
from greenroom.workspace.workspace import Workspace


class LanguageDownload(Value):
    url: str
    size: int


class OcrStatus(Value):
    ready: bool
    problem: str | None = None
    missing: list[str] = Field(description="Languages of `ocr_languages` that have no data.")
    download: LanguageDownload | None = Field(default=None, description="What the user may agree to fetch.")


def ocr_status(workspace: Workspace, scope: Scope) -> OcrStatus:
    if find_spec("tesserocr") is None:
        return OcrStatus(ready=False, problem="Tesseract is missing. Install the tesserocr package.", missing=[])
    languages = ocr_languages(workspace)
    offered = scope.is_local and "eng" in languages.missing
    return OcrStatus(
        ready=not languages.missing,
        problem=languages.problem and f"For OCR {languages.problem}",
        missing=list(languages.missing),
        download=LanguageDownload(url=english_url(), size=ENGLISH_BYTES) if offered else None,
    )


async def fetch_english(workspace: Workspace, network: Network, scope: Scope) -> OcrStatus:
    if not scope.is_local:
        raise ForbiddenError("On a team server the operator installs language data, such as tesseract-ocr-eng.")
    languages = ocr_languages(workspace)
    if "eng" in languages.missing:
        folder = languages.folder if workspace.config.current().ocr_data else own_language_folder(workspace)
        await download_english(network, folder)
    return ocr_status(workspace, scope)
