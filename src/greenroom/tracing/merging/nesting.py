"""Decides which step each step happened within."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from greenroom.core.turn import Step, Turn
from greenroom.core.values import seconds
from greenroom.tracing.merging.intervals import SLACK_S, IntervalSweep, interval


class Tree:
    def __init__(self, steps: Sequence[Step], root_id: str | None, reported: Collection[str]) -> None:
        """`reported` are the ids of the steps that the protocol gave."""
        self._steps = {step.id: step for step in sorted(steps, key=_start)}
        self._root_id = root_id
        self._reported = reported
        #: Sub-agents whose calls name them by context, so that no call is theirs by its time alone.
        self._closed: set[str] = set()

    def nest_delegates(self, ran_in: Mapping[str, str]) -> None:
        """A framework reports a sub-agent beside the tool that runs it, and its model calls name that tool."""
        children = self._children()
        self._closed |= {
            agent.id
            for agent in self._sub_agents()
            if any(child.source == "tap" and child.kind == "model" for child in children[agent.id])
        }
        delegating = {
            step.id: interval(step)
            for step in self._steps.values()
            if step.kind == "tool" and step.id in self._reported
            if any(child.source == "tap" and child.kind == "model" for child in children[step.id])
        }
        # A sub-agent is reported when its events arrive, which may be a moment after its tool has ended.
        sweep = IntervalSweep({tool_id: (first, last + SLACK_S) for tool_id, (first, last) in delegating.items()})
        members: dict[str, list[Step]] = defaultdict(list)
        for agent in self._sub_agents():
            named = [ran_in[child.id] for child in children[agent.id] if ran_in.get(child.id) in delegating]
            around = [self._steps[tool_id] for tool_id in sweep.around(_start(agent))]
            beside = [tool for tool in around if tool.parent_id == agent.parent_id or tool.id == agent.parent_id]
            namesakes = [tool.id for tool in beside if tool.name == agent.name and tool.id not in members]
            if tool_id := next(iter(named or namesakes), beside[0].id if len(beside) == 1 else None):
                members[tool_id].append(agent)
        for tool_id, agents in members.items():
            for agent in agents:
                self._change(agent.id, parent_id=tool_id)
                self._closed.add(agent.id)
            if len(agents) == 1:
                tool = self._steps[tool_id]
                self._change(agents[0].id, started_at=tool.started_at, duration_ms=tool.duration_ms)
                for child in children[tool_id]:
                    if child.id != agents[0].id:
                        self._change(child.id, parent_id=agents[0].id)
        for tool_id, caller in ran_in.items():
            if tool_id in self._steps and self._is_loose(self._steps[tool_id]):
                self._change(tool_id, parent_id=caller)

    def begin_agents_at_their_calls(self, turn: Turn) -> None:
        """Some frameworks tell of an agent only with its first output, when its first model call has been made."""
        if not turn.steps:
            return
        spoke = {part.step_id: _start(turn.steps[0]) + part.at_ms / 1000 for part in reversed(turn.parts)}
        loose = [step for step in self._steps.values() if self._is_loose(step) and step.kind in ("model", "tool")]
        starts, children = [_start(step) for step in loose], self._children()
        for agent in self._sub_agents():
            outputs = [spoke[step.id] for step in (agent, *children[agent.id]) if step.id in spoke]
            if agent.id in self._closed or not outputs or not (before := bisect_left(starts, min(outputs))):
                continue
            call = self._steps[loose[before - 1].id]
            if call.source == "tap" and call.kind == "model" and self._is_loose(call) and _start(call) < _start(agent):
                earlier_ms = (_start(agent) - _start(call)) * 1000
                took_ms = None if agent.duration_ms is None else round(agent.duration_ms + earlier_ms, 1)
                self._change(agent.id, started_at=call.started_at, duration_ms=took_ms)
                self._change(call.id, parent_id=agent.id)

    def nest_by_time(self, agent_is_model: bool) -> None:
        """A traced call that names no parent but the turn goes under the shortest step that it happened within."""
        holders = {
            step.id: interval(step)
            for step in self._steps.values()
            if step.id not in self._closed
            if step.kind == "agent"
            or (step.kind, step.source) == ("tool", "span")
            or (agent_is_model and (step.kind, step.source) == ("model", "protocol"))
        }
        sweep = IntervalSweep(holders)
        for step in sorted(self._steps.values(), key=_start):
            if step.source in ("tap", "process") and step.id not in self._reported and self._is_loose(step):
                around = sweep.around(_start(step))
                shortest = min(around, key=lambda i: (holders[i][1] - holders[i][0], -holders[i][0]), default=None)
                self._change(step.id, parent_id=shortest)

    def finished(self) -> list[Step]:
        """Oldest first. A step that has no parent, or that is its own ancestor, hangs on the root."""
        parents = {step.id: step.parent_id or self._root_id for step in self._steps.values()}
        if self._root_id:
            parents[self._root_id] = None
        rooted: set[str] = set()
        for start in self._steps:
            path: set[str] = set()
            at: str | None = start
            while at and at not in rooted:
                path.add(at)
                if parents[at] in path:
                    parents[at] = self._root_id
                at = parents[at]
            rooted |= path
        steps = sorted(self._steps.values(), key=lambda step: (step.id != self._root_id, step.started_at))
        return [s if s.parent_id == parents[s.id] else s.model_copy(update={"parent_id": parents[s.id]}) for s in steps]

    def _sub_agents(self) -> list[Step]:
        reported = (step for step in self._steps.values() if step.id in self._reported and step.id != self._root_id)
        return [step for step in reported if step.kind == "agent"]

    def _children(self) -> dict[str | None, list[Step]]:
        children: dict[str | None, list[Step]] = defaultdict(list)
        for step in self._steps.values():
            children[step.parent_id].append(step)
        return children

    def _is_loose(self, step: Step) -> bool:
        return step.parent_id in (None, self._root_id)

    def _change(self, step_id: str, **fields: object) -> None:
        self._steps[step_id] = self._steps[step_id].model_copy(update=fields)


def _start(step: Step) -> float:
    return seconds(step.started_at)
