"""Runs the calls that a model makes to real tools, and pauses for those that need the user first."""

import asyncio
from collections.abc import Sequence

from greenroom.core.errors import TurnError
from greenroom.core.reply import Reply
from greenroom.core.tools import ToolDefinition
from greenroom.core.turn import Answer, Gap, GapCause, Pending, Turn
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.turn.script import ToolRequest
from greenroom.engine.tools.mcp.access import NotAuthorizedError, ToolServerError
from greenroom.engine.tools.mcp.toolbox import RealTool, Toolbox

_SERVER = "mcp_server"


def is_own_pause(pending: Pending) -> bool:
    """Whether Greenroom paused for an MCP server. The agent knows nothing of such a pause."""
    return _SERVER in (pending.native or {})


def refusal(pause: Pending) -> str:
    """The error of a call that the user did not let go on."""
    server = (pause.native or {}).get(_SERVER, "")
    return f"The tool was not run: {'the user refused it.' if pause.kind == 'approval' else _not_authorized(server)}"


def skipped_servers(history: Sequence[Turn], answers: Sequence[Answer]) -> set[str]:
    """Those whose authorization the user has declined on this branch, and is not asked for again."""
    replies = [*(turn.input.answers for turn in history[1:]), answers]
    return {
        (pending.native or {})[_SERVER]
        for turn, given in zip(history, replies, strict=False)
        for pending in turn.pending
        if pending.kind == "authorization" and is_own_pause(pending)
        if any(answer.call_id == pending.call_id and answer.approved is False for answer in given)
    }


class RealCalls:
    def __init__(self, toolbox: Toolbox, reply: Reply, declared: Sequence[ToolDefinition], skipped: set[str]) -> None:
        self.offered = toolbox.offered_with(declared)
        self._toolbox = toolbox
        self._reply = reply
        self._declared = {tool.name for tool in declared}
        self._skipped = skipped

    def check_servers(self, *, may_pause: bool) -> None:
        """Before the model is asked: without a server's tools it would answer differently, so the message waits."""
        for name, failure in self._toolbox.failures.items():
            if may_pause and isinstance(failure, NotAuthorizedError) and name not in self._skipped:
                self._pause_for_authorization(name, f"mcp:{name}")
            else:
                message = f"{failure}\nIts tools will not run."
                self._reply.log(message, "warning")
                cause: GapCause = "not_authorized" if isinstance(failure, NotAuthorizedError) else "server_down"
                self._reply.gaps.append(Gap(about="tool_calls", cause=cause, message=message))

    def handles(self, call: ToolCallPart) -> bool:
        """An unknown tool is taken to be that of a server that could not list its own."""
        return call.name in self._toolbox.tools or (bool(self._toolbox.failures) and call.name not in self._declared)

    async def run(self, calls: Sequence[ToolCallPart], approved: frozenset[str] = frozenset()) -> None:
        """Side by side. Each call ends with a result, an error or a pause."""
        try:
            async with asyncio.TaskGroup() as group:
                for call in calls:
                    group.create_task(self._run(call, call.call_id in approved))
        except* TurnError as limits:
            raise limits.exceptions[0] from None

    async def _run(self, call: ToolCallPart, is_approved: bool) -> None:
        tool = self._toolbox.tools.get(call.name)
        if tool is None:
            causes = " ".join(map(str, self._toolbox.failures.values()))
            self._fail(call, f'The tool was not run: no server in reach offers "{call.name}". {causes}')
        elif not isinstance(call.arguments, dict):
            self._fail(call, "The tool was not run: its arguments are not a JSON object.")
        elif tool.connection.server.approve and not is_approved:
            server = tool.connection.name
            prompt = f'Run {call.name} on the MCP server "{server}"?'
            self._reply.pause(
                Pending(kind="approval", call_id=call.call_id, prompt=prompt, editable=True, native={_SERVER: server})
            )
        else:
            await self._send(call, tool)

    async def _send(self, call: ToolCallPart, tool: RealTool) -> None:
        server = tool.connection.name
        try:
            outcome = await self._toolbox.call(tool, ToolRequest(call.name, call.arguments, call.call_id))
        except NotAuthorizedError:
            if server in self._skipped:
                self._fail(call, f"The tool was not run: {_not_authorized(server)}")
            else:
                self._pause_for_authorization(server, call.call_id)
        except ToolServerError as failure:
            self._fail(call, str(failure))
        else:
            for media_type, url in outcome.files:
                self._reply.file(url, media_type)
            result, error = (None, outcome.text) if outcome.failed else (outcome.text, None)
            self._reply.tool_result(call.call_id, result, error=error, by="recording" if outcome.is_recorded else "mcp")

    def _fail(self, call: ToolCallPart, error: str) -> None:
        self._reply.tool_result(call.call_id, error=error, by="mcp")

    def _pause_for_authorization(self, server: str, call_id: str) -> None:
        prompt = f'The tools of "{server}" need your authorization, which you give in Greenroom\'s chat.'
        self._reply.pause(Pending(kind="authorization", call_id=call_id, prompt=prompt, native={_SERVER: server}))


def _not_authorized(server: str) -> str:
    return f'the MCP server "{server}" is not authorized. Authorize it, then send the message again.'
