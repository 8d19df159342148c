"""Test files, recordings, traced steps and documents."""

import json
from functools import partial

from benchmarks.scaling.work import Cases
from greenroom.core.turn import Step, Turn, TurnInput
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.values import timestamp
from greenroom.documents.job import Job
from greenroom.documents.office.reader import OfficeReader
from greenroom.documents.pdf import PdfReader
from greenroom.testing.authoring.editing import edited, outline_of
from greenroom.testing.format.case import parse_case
from greenroom.tracing.merge import with_traced
from greenroom.tracing.replay.recording import Recording
from tests.support.sample_files import docx, text_pdf
from tests.support.tracing import asking


def _test_file(times):
    steps = "  # Why.\n  - send_user_message: Hello\n  - expect_tool_order: [look, book]\n"
    return f"agent: demo\nsteps:\n{steps * 20 * times}"


def _reading_a_test(times):
    return partial(parse_case, _test_file(times), "a.greenroom.yaml")


def _editing_a_test(times):
    text = _test_file(times)
    old = outline_of(parse_case(text, "a.greenroom.yaml"))
    return partial(edited, text, old, old.model_copy(update={"steps": old.steps[:-1]}))


def _replaying(folder, times):
    asked = [RecordedCall("openai", "POST /chat/completions", asking(f"Question {n}")) for n in range(100 * times)]
    calls = [call.answered(200, "application/json", json.dumps({"text": "Yes"}).encode()) for call in asked]

    def work():
        Recording(calls).save(folder / "a.recording.json")
        recording = Recording.load(folder / "a.recording.json")
        if not all(map(recording.play, asked)):
            raise RuntimeError("A recorded call was not found.")

    return work


def _merging(times):
    """Each round is an agent, a model call and a tool, seen by the protocol, by the tap and in spans."""
    steps = [
        Step(id=f"{source} {kind} {n}", kind=kind, name=kind, source=source, started_at=timestamp(n), duration_ms=500)
        for n in range(50 * times)
        for source, kinds in {"protocol": ["tool"], "tap": ["model", "tool"], "span": ["agent", "model"]}.items()
        for kind in kinds
    ]
    own = [step for step in steps if step.source == "protocol"]
    turn = Turn(id="t", conversation_id="c", input=TurnInput(), trace_id="0", started_at=timestamp(0), steps=own)
    return partial(with_traced, turn, steps)


def _read(reader, kind, data):
    """In this process, though the server has a child do it."""
    job = Job("read", "file", kind, "", most_pages=10_000, most_megapixels=50, memory_mb=2048)
    return lambda: list(reader(job, data).read())


def cases(folder) -> Cases:
    paragraph = "<w:p><w:r><w:t>Some words.</w:t></w:r></w:p>"
    return {
        "the steps of a test file": {"reading": _reading_a_test, "editing": _editing_a_test},
        "the calls of a recording": {"": partial(_replaying, folder)},
        "the traced steps to merge": {"": _merging},
        "the pages of a document": {
            "PDF": lambda times: _read(PdfReader, "pdf", text_pdf(*["Some words. " * 20] * 20 * times)),
            "DOCX": lambda times: _read(OfficeReader, "docx", docx(paragraph * 600 * times)),
        },
    }
