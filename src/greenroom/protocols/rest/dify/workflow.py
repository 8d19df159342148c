"""The nodes of a Dify chatflow as steps and tool calls, and what a Dify app used."""

from greenroom.core.json.loose import count, number, object_at, objects, string
from greenroom.core.reply import Reply
from greenroom.core.turn import Gap, StepKind, Usage
from greenroom.core.values import Json, JsonObject

_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("llm", "question-classifier", "parameter-extractor"), "model"),
    "agent": "agent",
}
_COUNTS = ("prompt_tokens", "completion_tokens", "total_price")
_TOOL_FAILURES = ("tool invoke error:", "there is not a tool named", "tool parameters validation error:")


def tool_outcome(reply: Reply, call_id: str, result: Json) -> None:
    """Dify tells of a failure only in the words that it gives the model."""
    failed = string(result).startswith(_TOOL_FAILURES)
    reply.tool_result(call_id, None if failed else result, error=string(result) if failed else None)


class Workflow:
    def __init__(self, reply: Reply, counted: JsonObject) -> None:
        self._reply = reply
        #: Tokens and dollars that nodes have reported, also before a pause.
        self.counted = {name: number(counted.get(name)) or 0 for name in _COUNTS}
        #: By the id of a node's run, which for an iteration or a loop is that of the node.
        self._steps: dict[str, str] = {}
        self._logged: set[str] = set()

    def start(self, node: JsonObject) -> None:
        run_id, kind, title = string(node.get("id")), string(node.get("node_type")), string(node.get("title"))
        parent = self._steps.get(string(node.get("iteration_id") or node.get("loop_id")), self._reply.current_step)
        if kind == "tool":
            self._reply.tool_call(run_id, title)
            self._reply.place_call(run_id, parent)
        elif run_id not in self._steps:
            self._steps[run_id] = self._reply.start_step(_KINDS.get(kind, "other"), title, parent_id=parent)

    def end(self, node: JsonObject) -> None:
        self.start(node)
        run_id, error = string(node.get("id")), string(node.get("error")) or None
        if node.get("node_type") == "tool":
            self._reply.tool_call(run_id, arguments=node.get("inputs"))
            self._reply.tool_result(run_id, None if error else node.get("outputs"), error=error)
            return
        step_id = self._steps.pop(run_id)
        process, model = object_at(node, "process_data"), None
        if usage := object_at(process, "usage") or object_at(node, "outputs", "usage"):
            self._count(usage, step_id, model := string(process.get("model_name")) or None)
        if node.get("node_type") == "agent" and string(node.get("node_id")) not in self._logged:
            message = f'The strategy of the Agent node "{node.get("title")}" logs no tool calls. Use the model tap.'
            self._reply.gaps.append(Gap(about="tool_calls", cause="not_reported", message=message))
        prompts = [{"role": each.get("role"), "content": each.get("text")} for each in objects(process.get("prompts"))]
        request = {"messages": prompts} if prompts else node.get("inputs")
        self._reply.end_step(step_id, request=request, response=node.get("outputs"), error=error, model=model)

    def agent_log(self, entry: JsonObject) -> None:
        """The strategies Function Calling and ReAct log each call when it starts, and again with its result."""
        self._logged.add(string(entry.get("node_id")))
        self._reply.alive()
        if not (label := string(entry.get("label"))).startswith("CALL "):
            return
        call_id, data = string(entry.get("id")), object_at(entry, "data")
        output = object_at(data, "output")
        is_new = not self._reply.has_call(call_id)
        arguments = data.get("tool_call_args", output.get("tool_call_input"))
        self._reply.tool_call(call_id, label.removeprefix("CALL "), arguments)
        if is_new and (step_id := self._steps.get(string(entry.get("node_execution_id")))):
            self._reply.place_call(call_id, step_id)
        if error := string(entry.get("error")):
            self._reply.tool_result(call_id, error=error)
        elif entry.get("status") != "start":
            tool_outcome(self._reply, call_id, output.get("tool_response", data.get("output")))

    def total(self, usage: JsonObject) -> None:
        """That of the whole run, which includes what its nodes have reported."""
        if not any(self.counted.values()):
            self._count(usage)
            return
        rest = {name: max((number(usage.get(name)) or 0) - self.counted[name], 0) for name in _COUNTS}
        if rest["prompt_tokens"] or rest["completion_tokens"]:
            self._count({**usage, **rest})

    def _count(self, usage: JsonObject, step_id: str = "", model: str | None = None) -> None:
        sent, written = count(usage.get("prompt_tokens")), count(usage.get("completion_tokens"))
        # Dify writes zeros where the model reported nothing.
        if not (sent or written):
            return
        self._reply.usage(Usage(input_tokens=sent, output_tokens=written), step_id, model)
        if usage.get("currency") == "USD" and (price := number(usage.get("total_price"))):
            self._reply.cost(price, step_id)
        for name in _COUNTS:
            self.counted[name] += number(usage.get(name)) or 0
