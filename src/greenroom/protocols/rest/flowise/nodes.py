"""The runs of a Flowise flow's nodes, and their tool calls. Flowise gives a call no id, and tells of it many times."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, object_at, objects, string
from greenroom.core.reply import Reply
from greenroom.core.turn import Gap, StepKind
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.protocols.langgraph.content import usage_of

_KINDS: dict[str, StepKind] = {"llmAgentflow": "model", "conditionAgentAgentflow": "model", "agentAgentflow": "agent"}
_PARTIAL_USAGE = Gap(
    about="usage",
    cause="not_reported",
    message="A Flowise Agent node gives the input and output tokens of its last model call at most. Use the model tap.",
)


@dataclass
class Call:
    id: str
    name: str
    arguments: Json
    #: Its result and its error.
    outcome: tuple[Json, str] | None = None


@dataclass
class Run:
    """One run of a node. In a chatflow, which reports no nodes, it is the whole reply."""

    reply: Reply
    step_id: str = ""
    calls: list[Call] = field(default_factory=list)
    has_thought: bool = False

    @property
    def key(self) -> str:
        """Of the text since its last call."""
        return f"{self.step_id} {len(self.calls)}"

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.calls if call.outcome is None]

    def called(self, listed: Sequence[JsonObject]) -> None:
        """What a model asked for. A call like an earlier one is counted once `used` lists both."""
        known = list(self.calls)
        for each in listed:
            name, arguments = string(each.get("tool")), each.get("toolInput")
            if same := next((call for call in known if (call.name, call.arguments) == (name, arguments)), None):
                known.remove(same)
            else:
                self.new_call(name, arguments)

    def used(self, listed: Sequence[JsonObject]) -> None:
        """All the calls that have ended so far. Their input may hold values that the flow added to the model's."""
        known = list(self.calls)
        for each in listed:
            name, arguments = string(each.get("tool")), each.get("toolInput")
            outcome = (each.get("toolOutput"), string(each.get("error")))
            fitting = [call for call in known if call.name == name and call.outcome in (None, outcome)]
            same = (call for call in fitting if call.arguments == arguments)
            if call := next(same, None) or next((call for call in fitting if call.outcome is None), None):
                known.remove(call)
                self.reply.result_comes_late(call.id)
            call = call or self.new_call(name, arguments)
            if call.outcome is None:
                call.arguments, call.outcome = arguments, outcome
                self.reply.tool_call(call.id, name, arguments)
                self.reply.tool_result(call.id, None if outcome[1] else outcome[0], error=outcome[1] or None)

    def new_call(self, name: str, arguments: Json, call_id: str | None = None) -> Call:
        self.calls.append(call := Call(call_id or short_id(), name, arguments))
        self.reply.tool_call(call.id, name, arguments)
        self.reply.place_call(call.id, self.step_id or self.reply.current_step)
        return call


class Nodes:
    def __init__(self, reply: Reply, done_earlier: int) -> None:
        """A resumed flow lists the nodes from before its pause again: `done_earlier` is their number."""
        self._reply = reply
        self._read = done_earlier
        #: An iteration, and the node that runs in it.
        self._running = [Run(reply)]
        #: By node and status: runs whose data is still to come.
        self._ended: dict[tuple[str, str], deque[Run]] = defaultdict(deque)
        self._executed: list[JsonObject] = []
        self.last = self.current

    @property
    def current(self) -> Run:
        return self._running[-1]

    @property
    def last_node(self) -> JsonObject:
        return self._executed[-1] if self._executed else {}

    def done_besides(self, node_id: Json) -> int:
        """Flowise drops a node's earlier runs from its list when it resumes there."""
        return sum(node.get("nodeId") != node_id for node in self._executed)

    def start(self, node: JsonObject) -> Run:
        kind = _KINDS.get(string(node.get("nodeId")).rpartition("_")[0], "other")
        parent = self.current.step_id or self._reply.current_step
        step_id = self._reply.start_step(kind, string(node.get("nodeLabel")), parent_id=parent)
        self._running.append(Run(self._reply, step_id))
        return self.current

    def end(self, node: JsonObject) -> None:
        if len(self._running) > 1:
            self._ended[_identity(node)].append(run := self._running.pop())
            # The data of a failed iteration's nodes never comes.
            if error := string(node.get("error")):
                self._reply.update_step(run.step_id, error=error)

    def unread(self, executed: Sequence[JsonObject]) -> list[JsonObject]:
        """`executed` is every node so far."""
        new, self._executed = list(executed[self._read :]), list(executed)
        self._read = max(self._read, len(executed))
        return new

    def describe(self, node: JsonObject) -> None:
        """Gives an ended run the data that Flowise sends after it."""
        if not (ended := self._ended[_identity(node)]):
            return
        run = self.last = ended.popleft()
        data, output = object_at(node, "data"), object_at(node, "data", "output")
        if not run.has_thought:
            self._reply.reasoning(string(object_at(output, "reasonContent").get("thinking")), run.key)
        run.used(objects(output.get("usedTools")))
        if data.get("name") == "toolAgentflow":
            run.used([_call_of_tool_node(node)])
        self._usage(run, data)
        error = string(data.get("error")) or None
        self._reply.end_step(run.step_id, request=data.get("input"), response=data.get("output"), error=error)

    def _usage(self, run: Run, data: JsonObject) -> None:
        counts, about = object_at(data, "output", "usageMetadata"), object_at(data, "output", "responseMetadata")
        if usage := usage_of({"usage_metadata": counts}):
            model = string(about.get("model_name") or about.get("model")) or None
            self._reply.usage(usage, run.step_id, model)
            self._reply.update_step(run.step_id, model=model)
        last_call = (usage.input_tokens or 0) + (usage.output_tokens or 0) if usage else -1
        is_partial = data.get("name") == "agentAgentflow" and (count(counts.get("tool_call_tokens")) or 0) > last_call
        if is_partial and _PARTIAL_USAGE not in self._reply.gaps:
            self._reply.gaps.append(_PARTIAL_USAGE)


def _identity(node: JsonObject) -> tuple[str, str]:
    return string(node.get("nodeId")), string(node.get("status"))


def _call_of_tool_node(node: JsonObject) -> JsonObject:
    data = object_at(node, "data")
    given = object_at(data, "input")
    arguments = given.get("toolInputArgs")
    if isinstance(arguments, list):
        arguments = {
            jsontext.as_text(each.get("inputArgName")): each.get("inputArgValue") for each in objects(arguments)
        }
    return {
        # The node itself names only the kind of its tool, such as customTool.
        "tool": node.get("nodeLabel"),
        "toolInput": as_object(arguments),
        "toolOutput": object_at(data, "output").get("content"),
        "error": data.get("error"),
    }
