"""Takes an OTLP export and puts its spans in their turns. Spans that belong to no turn are dropped."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence

from starlette.requests import Request
from starlette.responses import Response

from greenroom.core.turn import Step
from greenroom.core.values import seconds
from greenroom.tracing.calls.stand_ins import stand_ins, unassigned
from greenroom.tracing.otlp.conventions import step_of, unmasked_tool
from greenroom.tracing.otlp.export import Span, read_export
from greenroom.tracing.tap_context import TapContext, Traced
from greenroom.tracing.turn_matcher import AFTERMATH_S, Candidate, Place, place_spans


async def receive_spans(request: Request, body: bytes, tap_context: TapContext) -> Response:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    encoding = request.headers.get("content-encoding", "").strip().lower()
    if spans := await asyncio.to_thread(read_export, body, media_type, encoding):
        since = min(span.start_ns for span in spans) / 1e9 - AFTERMATH_S
        turns = await tap_context.ledger.candidates({span.trace_id for span in spans}, since)
        if turns:
            await tap_context.ledger.add(
                await asyncio.to_thread(_placed, spans, turns, tap_context), tap_context.secrets.all()
            )
    return Response(b"{}" if media_type == "application/json" else b"", media_type=media_type)


def _placed(spans: Sequence[Span], turns: Sequence[Candidate], tap_context: TapContext) -> list[Traced]:
    redactor = tap_context.secrets.redactor()
    traces: dict[str, list[Step]] = defaultdict(list)
    for span in spans:
        traces[span.trace_id].append(step_of(span, redactor))
    by_id = {(span.trace_id, span.id): span for span in spans}
    traced = []
    for trace_id, steps in traces.items():
        places = place_spans(trace_id, steps, turns, shared=tap_context.shared)
        for step in steps:
            if step.id in places:
                unmasked = unmasked_tool(by_id[trace_id, step.id], step) if step.kind == "tool" else None
                traced.append(Traced(places[step.id], step, trace_id, unmasked))
            elif step.kind in ("tool", "model"):
                rivals = tuple(turn.turn_id for turn in turns if turn.ran_at(seconds(step.started_at)))
                traced += stand_ins(Place(None, rivals), unassigned([step.name] if step.kind == "tool" else []), "span")
    return traced
