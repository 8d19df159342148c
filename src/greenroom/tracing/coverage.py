"""How much of a turn the model tap and spans saw: its totals, and the gaps that they close or open."""

from collections.abc import Sequence

from greenroom.core.turn import Gap, Step, Turn, Usage
from greenroom.core.values import JsonObject

_NO_USAGE = Gap(
    about="usage",
    cause="unread",
    message="A model call of this turn reported no token counts. If it streams from an OpenAI-compatible server, "
    "have it ask for them with stream_options.include_usage.",
)
_NO_EMBEDDING_USAGE = Gap(about="usage", cause="unread", message="An embeddings call has reported no token counts.")
_UNFINISHED = "A model call was still running after the turn had ended. Have the agent wait for it before it replies."


def totals_and_gaps(
    turn: Turn, traced: Sequence[Step], stand_ins: Sequence[Step], tapped: Sequence[Step], spanned: Sequence[Step]
) -> JsonObject:
    """Fields of the turn. `tapped` and `spanned` are each source's model calls, every one counted once."""
    # An embeddings call adds to the totals, but says nothing of what the agent's chat model did.
    embedded = max(([call for call in calls if call.embeds] for calls in (tapped, spanned)), key=_tokens_and_count)
    tapped, spanned = ([call for call in calls if not call.embeds] for calls in (tapped, spanned))
    tap_saw_the_model = any(call.duration_ms is not None and not call.error for call in tapped)
    # A span that could not be placed tells nothing new where the tap has placed the same work.
    opened = [gap for step in stand_ins if step.source == "tap" or not tap_saw_the_model for gap in step.gaps]
    if turn.status != "running" and any(call.duration_ms is None for call in tapped):
        opened += [Gap(about=about, cause="unread", message=_UNFINISHED) for about in ("tool_calls", "usage")]
    closed = {"tool_calls"} if tap_saw_the_model or _has_whole_trace(turn, traced) else set()
    totals: JsonObject = {}
    # A call that failed before it used anything cost nothing.
    calls = [call for call in max(tapped, spanned, key=_token_sum) if call.usage or not call.error]
    used = [call.usage for call in calls if call.usage]
    if used and _token_sum(calls) >= _tokens(turn.usage):
        is_more = _token_sum(calls) > _tokens(turn.usage)
        # A framework reports two or three counts. Only the provider's own reply has the rest of what is billed.
        is_finer = turn.cost_source == "price_table" and any(u.details or u.tier or u.cache_write_tokens for u in used)
        totals["usage"] = sum(used[1:], used[0]) if is_more or is_finer or not turn.usage else turn.usage
        if len(used) < len(calls) or any(usage.input_tokens is None for usage in used):
            opened.append(_NO_USAGE)
        elif is_more:
            closed.add("usage")
        if is_more or is_finer or turn.cost_usd is None:
            totals |= _total_cost([call.cost_usd for call in calls])
    if embedded := [call for call in embedded if call.usage or not call.error]:
        totals |= _with_embeddings(turn.model_copy(update=totals), embedded)
        opened += [_NO_EMBEDDING_USAGE for call in embedded if not call.usage]
    kept = [gap for gap in turn.gaps if gap.cause != "not_reported" or gap.about not in closed]
    return {**totals, "gaps": list(dict.fromkeys([*kept, *opened]))}


def has_root_span(turn: Turn, traced: Sequence[Step]) -> bool:
    """The root ends last, so exporters send it last."""
    tops = {None, *(step.id for step in turn.steps[:1])}
    return any(step.source == "span" and step.parent_id in tops and not step.gaps for step in traced)


def _has_whole_trace(turn: Turn, traced: Sequence[Step]) -> bool:
    """Spans of a web server or a model client alone say nothing about tools. Those of an agent framework do."""
    return has_root_span(turn, traced) and any(s.source == "span" and s.kind in ("agent", "tool") for s in traced)


def _with_embeddings(turn: Turn, calls: Sequence[Step]) -> JsonObject:
    used = [usage for usage in (turn.usage, *(call.usage for call in calls)) if usage]
    has_chat = turn.usage is not None or turn.cost_usd is not None
    costs = [*([turn.cost_usd] if has_chat else []), *(call.cost_usd for call in calls)]
    return {"usage": sum(used[1:], used[0]) if used else None, **_total_cost(costs)}


def _total_cost(costs: Sequence[float | None]) -> JsonObject:
    cost = None if None in costs else round(sum(cost or 0 for cost in costs), 12)
    return {"cost_usd": cost, "cost_source": None if cost is None else "price_table"}


def _tokens_and_count(calls: Sequence[Step]) -> tuple[int, int]:
    return _token_sum(calls), len(calls)


def _token_sum(calls: Sequence[Step]) -> int:
    return sum(_tokens(call.usage) for call in calls)


def _tokens(usage: Usage | None) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0) if usage else 0
