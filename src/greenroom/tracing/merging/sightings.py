"""Makes one step of the steps that several sources gave for the same call."""

import json
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import TypeAlias

from greenroom.core.turn import Step, ToolCall
from greenroom.core.values import seconds, timestamp
from greenroom.tracing.merging.intervals import SLACK_S, IntervalSweep, interval

_FACTS = ("request", "response", "error", "call_id", "model", "usage", "cost_usd", "state", "answered_by")
_Key: TypeAlias = Callable[[Step], Hashable]


class Sightings:
    def __init__(self, steps: Sequence[Step], root_id: str | None, calls: Mapping[str, ToolCall]) -> None:
        """`calls` are those that the protocol reported, by their steps' ids."""
        self._calls = calls
        self._steps = {step.id: step for step in steps}
        self._reported = {step.id for step in steps if step.source == "protocol"}
        self._root_id = root_id
        self._joined_into: dict[str, str] = {}
        self._ran_in: dict[str, str | None] = {}

    def counted(self, source: str) -> list[Step]:
        """A model span around others repeats their tokens."""
        calls = self._of("model", source)
        outer: set[str] = set()
        for call in calls:
            parent = self._parent(call) if call.usage else None
            while parent and parent.id not in outer:
                outer.add(parent.id)
                parent = self._parent(parent)
        return [call for call in calls if call.id not in outer]

    def join_requested_with_answered(self) -> None:
        """The tap sees a call twice: in the reply that asks for it, and in the request that carries its result."""
        for key in (self._id_name_and_arguments, _id_and_name, _call_id, self._name_and_arguments):
            tools = [step for step in self._of("tool", "tap") if step.duration_ms is None]
            requested = [step for step in tools if step.parent_id]
            for call, result in self._paired(requested, [step for step in tools if not step.parent_id], key):
                took_ms = round(max(seconds(result.started_at) - seconds(call.started_at), 0) * 1000, 1)
                self._join(call, result, facts=call, place=call.model_copy(update={"duration_ms": took_ms}))

    def time_tapped_tools(self) -> None:
        """A tool that is known only from the request with its result ran since the model call before."""
        ends = sorted(interval(call)[1] for call in self._of("model", "tap"))
        for tool in self._of("tool", "tap"):
            if tool.parent_id:  # the model call that asked for it, which it does not run inside
                self._change(tool, parent_id=None, estimated=True)
                continue
            ended = seconds(tool.started_at)
            began = ends[before - 1] if (before := bisect_right(ends, ended)) else ended
            self._change(
                tool, started_at=timestamp(began), duration_ms=round((ended - began) * 1000, 1), estimated=True
            )

    def join_nested_models(self) -> None:
        """A framework and its model client often both trace the same call."""
        inner: dict[str, list[Step]] = defaultdict(list)
        for call in self._of("model", "span"):
            if (parent := self._parent(call)) and parent.kind == "model" and parent.source == "span":
                inner[parent.id].append(call)
        for outer_id, calls in inner.items():
            outer = self._find(outer_id)
            if outer and len(calls) == 1 and outer.id != calls[0].id:
                self._join(outer, calls[0], facts=calls[0], place=outer)

    def join_tapped_with_spans(self) -> None:
        spans = {span.id: interval(span) for span in self._of("model", "span")}
        sweep = IntervalSweep({span_id: (first - SLACK_S, last) for span_id, (first, last) in spans.items()})
        for call in sorted(self._of("model", "tap"), key=lambda step: seconds(step.started_at)):
            start, end = interval(call)
            around = [
                (abs(start - spans[span_id][0]) + abs(end - spans[span_id][1]), span_id)
                for span_id in sweep.around(start)
                if span_id in spans
                and self._steps[span_id].embeds == call.embeds
                and _tokens(self._steps[span_id]) in (None, _tokens(call))
            ]
            # A call that failed and was tried again inside one span stays a step of its own.
            if around and not call.error and call.duration_ms is not None:
                span = self._steps[call.parent_id if call.parent_id in spans else min(around)[1]]
                del spans[span.id]
                self._join(call, span, facts=call, place=span)

    def join_traced_tools(self) -> None:
        """The code inside the process measures a tool best, then a span. The tap only sees the calls around it."""
        for kept, gone in (("process", "span"), ("process", "tap"), ("span", "tap")):
            for key in self._same_call():
                for other, better in self._paired(self._of("tool", gone), self._of("tool", kept), key):
                    self._join(better, other, facts=better, place=better)

    def join_with_protocol(self, agent_is_model: bool) -> None:
        matches: list[tuple[str, _Key]]
        matches = [*(("tool", key) for key in self._same_call()), ("agent", _name), ("model", _tokens)]
        if not agent_is_model:
            matches.append(("model", _kind))
        taken = {self._root_id}
        for kind, key in matches:
            steps = [step for step in self._of(kind) if not step.embeds]
            reported = [step for step in steps if step.id in self._reported and step.id not in taken]
            # The agent cannot have reported what it never saw.
            added = [step for step in steps if step.id not in self._reported and not step.hidden]
            # Order alone tells which is which only when both sides saw as many.
            if key is _kind and len(added) != len(reported):
                continue
            for own, traced in self._paired(reported, added, key):
                taken.add(own.id)
                facts = traced if kind == "model" else own
                # The tap only estimates when a tool ran.
                place = own if (kind, traced.source) == ("tool", "tap") else traced
                if traced.source == "process":  # which knows no sub-agents that the protocol reports
                    place = traced.model_copy(update={"parent_id": own.parent_id})
                    self._ran_in[own.id] = traced.parent_id
                self._join(own, traced, facts=facts, place=place)

    def steps(self) -> list[Step]:
        """A step whose parent has not arrived has none."""
        return [s.model_copy(update={"parent_id": (p := self._parent(s)) and p.id}) for s in self._steps.values()]

    def ran_in(self) -> dict[str, str]:
        """For tools that the protocol reported, the step in whose context the process saw each run."""
        return {tool_id: step.id for tool_id, step_id in self._ran_in.items() if (step := self._find(step_id))}

    def _same_call(self) -> list[_Key]:
        """What shows that two sources saw one tool call, the surest first. Some servers give every call the same id."""
        return [self._id_name_and_arguments, self._name_and_arguments, _id_and_name, _name, _call_id]

    def _paired(self, ones: Sequence[Step], others: Sequence[Step], key: _Key) -> list[tuple[Step, Step]]:
        if key is _call_id:
            # Names may differ where a source does not know the call, and has only its id.
            return [pair for pair in _pairs(ones, others, key) if not all(map(self._name_and_arguments, pair))]
        # An adapter makes up an id where the agent gives none.
        return _pairs(ones, others, key, whatever_their_ids=key == self._name_and_arguments)

    def _name_and_arguments(self, step: Step) -> Hashable:
        arguments = self._calls[step.id].arguments if step.id in self._calls else step.request
        return None if arguments is None else (step.name, json.dumps(arguments, sort_keys=True))

    def _id_name_and_arguments(self, step: Step) -> Hashable:
        return step.call_id and (rest := self._name_and_arguments(step)) and (step.call_id, rest)

    def _of(self, kind: str, source: str | None = None) -> list[Step]:
        return [step for step in self._steps.values() if step.kind == kind and source in (None, step.source)]

    def _find(self, step_id: str | None) -> Step | None:
        while step_id in self._joined_into:
            step_id = self._joined_into[step_id]
        return self._steps.get(step_id or "")

    def _parent(self, step: Step) -> Step | None:
        return self._find(step.parent_id)

    def _change(self, step: Step, **fields: object) -> None:
        self._steps[step.id] = step.model_copy(update=fields)

    def _join(self, kept: Step, gone: Step, *, facts: Step, place: Step) -> None:
        other = gone if facts is kept else kept
        known = {name: v if (v := getattr(facts, name)) is not None else getattr(other, name) for name in _FACTS}
        is_cut_off = kept.unfinished and known["error"] is not None
        # A tool whose end was seen inside has its own outcome, also if the turn failed before the agent reported it.
        if is_cut_off and gone.kind == "tool" and gone.source == "process" and gone.duration_ms is not None:
            facts, known["error"], is_cut_off = gone, gone.error, gone.unfinished
        self._change(
            kept,
            **known,
            attributes={**(other.attributes or {}), **(facts.attributes or {})} or None,
            source=facts.source,
            reused=kept.reused or gone.reused,
            edited=kept.edited or gone.edited,
            hidden=kept.hidden or gone.hidden,
            content_dropped=kept.content_dropped or gone.content_dropped,
            name=facts.name or other.name,
            parent_id=place.parent_id if self._parent(place) else kept.parent_id,
            started_at=place.started_at,
            duration_ms=place.duration_ms,
            estimated=place.estimated,
            unfinished=place.unfinished or is_cut_off,
        )
        del self._steps[gone.id]
        self._joined_into[gone.id] = kept.id


def _pairs(
    ones: Sequence[Step], others: Sequence[Step], key: _Key, *, whatever_their_ids: bool = False
) -> list[tuple[Step, Step]]:
    """Those with equal keys, in order. As a rule, two different call ids are not the same call."""
    # The positions of the others that are still free: all with a key, and those of them with each call id.
    free: dict[tuple[Hashable, ...], OrderedDict[int, None]] = defaultdict(OrderedDict)
    for index, other in enumerate(others):
        free[key(other),][index] = free[key(other), other.call_id or None][index] = None
    pairs = []
    for one in filter(key, ones):
        queues = (
            [free[key(one), one.call_id], free[key(one), None]]
            if one.call_id and not whatever_their_ids
            else [free[key(one),]]
        )
        if firsts := [next(iter(queue)) for queue in queues if queue]:
            match = others[index := min(firsts)]
            del free[key(one),][index], free[key(one), match.call_id or None][index]
            pairs.append((one, match))
    return pairs


def _call_id(step: Step) -> str | None:
    return step.call_id


def _id_and_name(step: Step) -> Hashable:
    return step.call_id and (step.call_id, step.name)


def _kind(step: Step) -> str:
    return step.kind


def _name(step: Step) -> str:
    return step.name


def _tokens(step: Step) -> tuple[int | None, int | None] | None:
    return (step.usage.input_tokens, step.usage.output_tokens) if step.usage else None
