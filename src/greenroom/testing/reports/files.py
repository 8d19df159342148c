"""The report files that a run was asked for."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.project import textfile
from greenroom.testing.report import Report


@dataclass(frozen=True)
class ReportFiles:
    junit: Path | None
    html: Path | None
    csv: Path | None = None

    def __bool__(self) -> bool:
        return any((self.junit, self.html, self.csv))

    def write(self, report: Report, *, final: bool = True) -> None:
        """Raises InputError, after writing the files that can be written. A stream gets only the final report."""
        texts = []
        if self.junit:
            from greenroom.testing.reports.junit import junit_pieces

            texts.append((self.junit, junit_pieces(report)))
        if self.html:
            from greenroom.testing.reports.html import html_pieces

            texts.append((self.html, html_pieces(report)))
        if self.csv:
            from greenroom.testing.reports.spreadsheet import csv_lines

            texts.append((self.csv, csv_lines(report.summaries)))
        problems = []
        for path, pieces in texts:
            try:
                _write(path, (piece.encode(errors="backslashreplace").decode() for piece in pieces), final)
            except OSError as error:
                problems.append(f"{path}: cannot be written ({error.strerror}). Choose another path.")
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))


def _write(path: Path, pieces: Iterable[str], final: bool) -> None:
    # /dev/stdout is a stream even where the shell has sent it to a file.
    if (path.exists() and not path.is_file()) or path.parent in (Path("/dev"), Path("/dev/fd")):
        with path.open("a", encoding="utf-8") as stream:
            stream.writelines(pieces if final else ())
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        textfile.write_pieces(path, pieces)
