"""One turn from start to end. The browser, `send`, `test` and pytest all come through here."""

import asyncio
import time
import traceback
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from greenroom.core import addresses
from greenroom.core.errors import TurnError
from greenroom.core.pacing import current_patience
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.secrets import originals
from greenroom.core.secrets.originals import Original
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.secrets.streaming import StreamRedactor
from greenroom.core.turn import Failure, Status, Turn
from greenroom.core.turn.backlog import StoredTurn
from greenroom.core.turn.events import Event, PartSet, StepSet, TextAppended, TurnEnded
from greenroom.core.turn.fold import Fold
from greenroom.core.turn.recording import TurnRecording, is_rerun_question
from greenroom.core.turn.script import Script
from greenroom.core.turn.wire import WireRecord
from greenroom.core.turn.wire_room import WireRoom
from greenroom.engine.deadlines import Deadlines, TracedSteps
from greenroom.engine.gaps import gaps_of
from greenroom.engine.notices import LEFT_OUT, may_have_forgotten, memory_notices, process_notices
from greenroom.engine.plan import Plan
from greenroom.engine.rerun.from_step import FromStep
from greenroom.engine.rerun.questions import (
    CHANGED,
    ENCLOSING,
    NOT_STARTED,
    SaidBefore,
    paused_before,
)
from greenroom.engine.rerun.recorder import Recorder
from greenroom.engine.rerun.repeat import Refusal, Repeat, recordings_of
from greenroom.engine.resend import in_new_session
from greenroom.engine.rounds import Rounds
from greenroom.engine.services import Services
from greenroom.models.pricing import price_soon
from greenroom.net.transport import Transport
from greenroom.processes.environment import Link
from greenroom.processes.hosted_agent import HostedAgent, LoadError
from greenroom.processes.started_agents import Started
from greenroom.protocols import detection, registry
from greenroom.protocols.adapter import Abilities

_CLEAN_UP_S = 2
_NOT_REACHED = "This time the agent never came to the step that you chose, so any change to that step had no effect."
_EARLIER_NOT_RECORDED = (
    "This agent must hear the earlier messages again, and not all of them have a recording, so their tools would run "
    "again. Nothing was sent. Start a new chat, and run again from a step there."
)


def _ignore(_: object) -> None:
    pass


class TurnRun:
    """`run`, `fold` and listeners give only what has been through the redactor. The agent is sent real values."""

    def __init__(
        self,
        plan: Plan,
        services: Services,
        on_event: Callable[[Event], None] = _ignore,
        on_wire: Callable[[WireRecord], None] | None = None,
        script: Script | None = None,
    ) -> None:
        self.plan = plan
        paused = paused_before(plan.history, plan.turn) if plan.rerun else []
        self._said_before = SaidBefore(paused)
        # A rerun that paused starts over, and its agent never hears of the question.
        self._sent = (
            replace(plan, history=plan.history[: -len(paused)], input=paused[0].input, fork=True) if paused else plan
        )
        self._script = script or _script_of(self._sent)
        self.patience = self._script.patience = services.patience
        #: The agent's process ended under the turn.
        self.crashed = False
        #: Set before `run` by a caller that can see them, so that they count as work.
        self.traced_steps: TracedSteps | None = None
        self._created = time.monotonic()
        self._link: Link | None = None
        self.fold = Fold(plan.turn)
        self.redactor = Redactor.for_target(plan.target)
        self._real = Fold(plan.turn.model_copy(update={"input": plan.input}))
        self._services = services
        self._on_event = on_event
        self._limits = plan.target.agent.limits
        self._wire = WireRoom(self._limits.trace_bytes, on_wire or _ignore)
        self._masking = StreamRedactor(self.redactor, self._record, self._wire.add, self._limits.trace_bytes)
        self._writer = EventWriter(self._limits, self._emit, self._masking.wire if on_wire else _ignore)
        self._reply = Reply(self._writer, {call.call_id: call for call in plan.resumed_calls})
        self._rounds: Rounds | None = None
        self._abilities: Abilities | None = None
        self._stop: asyncio.Future[TurnError | None] = asyncio.get_running_loop().create_future()

    def stop(self, error: TurnError | None = None) -> None:
        """Ends the turn as cancelled, or with an error as failed. Either keeps what has arrived."""
        if not self._stop.done():
            self._stop.set_result(error)

    def unmasked(self) -> Turn:
        """The turn so far with real values, which must not leave the process. Only `agent` is still masked."""
        return self.fold.turn() if self._real.holds_the_same(self.fold) else self._real.turn()

    def originals(self) -> list[Original]:
        """What the masks in the turn so far stand for."""
        return originals.of_turn(self.fold.turn(), self.unmasked(), self.redactor)

    def recording(self) -> TurnRecording | None:
        """With real values. None unless Greenroom's code was inside the agent."""
        if not (self._link and self._link.reported and isinstance(self._script, Recorder)):
            return None
        return self._script.recording().model_copy(update={"secrets": self._link.secrets.all()})

    def without_waits(self, turn: Turn) -> Turn:
        """With the times that it would have had without its provider's rate limit."""
        if not (self.patience and self.patience.waits):
            return turn
        times = {
            name: round(max(ms - 1000 * self.patience.waited_s(self._created, self._created + ms / 1000), 0), 1)
            for name, ms in (("latency_ms", turn.latency_ms), ("first_token_ms", turn.first_token_ms))
            if ms is not None
        }
        seconds = self.patience.waited_s(self._created, time.monotonic())
        notice = f"Waited {seconds:.2f} s for the provider's rate limit. The turn's time leaves that out."
        return turn.model_copy(update={**times, "notices": [*turn.notices, notice]})

    async def run(self) -> Turn:
        """Never raises for the agent's sake: its failure is a failed Turn."""
        root = self._reply.start_step("agent", self.plan.target.name, request={"text": self.plan.input.text})
        self._reply.speak_as(root)
        for warning in self.plan.warnings:
            self._reply.log(warning, "warning")
        work = asyncio.create_task(self._work(root))
        rerun = self._script if isinstance(self._script, FromStep) else None
        pausing = asyncio.create_task(self._pause(rerun)) if rerun else None
        status: Status
        error = None
        try:
            status = await self._watch(work)
        except TurnError as failure:
            gave_up = self.patience and self.patience.gave_up
            message, self.crashed = f"{failure.message} {gave_up}" if gave_up else failure.message, failure.crashed
            status, error = "failed", Failure(kind=failure.kind, message=message, status=failure.status)
            failure.__traceback__ = None  # It holds this frame, which holds the task, which holds the error.
        except Exception:
            self._reply.log(traceback.format_exc(), "error")
            status, error = "failed", _internal_failure()
        finally:
            latency_ms = self._writer.now_ms()
            if rerun and pausing:
                pausing.cancel()
                rerun.questions.closed.set()
            if work.cancel():
                # The adapter may have its protocol's own cancel to send.
                await asyncio.wait([work], timeout=_CLEAN_UP_S)
            work.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            return await self._end(root, TurnEnded(status=status, error=error, latency_ms=latency_ms))
        except Exception:
            return self._end_broken(latency_ms)
        finally:
            work.add_done_callback(self._release)

    async def _pause(self, rerun: FromStep) -> None:
        await rerun.paused()
        for question in rerun.questions.pending:
            self._reply.pause(question)
        self.stop()

    def _release(self, _: object) -> None:
        """These refer back to this object. Python collects cycles by the count of objects, however large they are."""
        del self._wire, self._masking, self._writer, self._reply
        self._rounds, self._on_event = None, _ignore

    def _end_broken(self, latency_ms: float) -> Turn:
        """An adapter wrote what no turn can hold."""
        self.fold, self._real = Fold(self.fold.text_alone()), Fold(self._real.text_alone())
        self._reply.log(traceback.format_exc(), "error")
        self._emit(TurnEnded(status="failed", error=_internal_failure(), latency_ms=latency_ms))
        self._wire.end()
        return self.fold.turn()

    def _emit(self, event: Event) -> None:
        if isinstance(event, PartSet | TextAppended) and event.part_id in self._said_before.part_ids:
            return
        self._real.apply(event)
        self._masking.event(event)

    def _record(self, event: Event) -> None:
        self.fold.apply(event)
        self._on_event(event)

    def _so_far(self) -> Turn:
        self._masking.flush()
        return self.unmasked()

    def _remove_said_before(self, *, has_ended: bool) -> None:
        # Where Greenroom answers the agent's calls itself, it sends the parts back until the turn has ended.
        if self._said_before and (has_ended or (self._abilities and not self._abilities.client_tools)):
            parts = self._real.turn().parts
            for part_id in self._said_before.find(parts if has_ended else parts[:-1]):
                self._writer.remove_part(part_id)

    async def _watch(self, work: asyncio.Task[None]) -> Status:
        deadlines = Deadlines(
            self._writer, self._reply, self.patience, self.traced_steps, asks_model=self.plan.target.as_model
        )
        while not (work.done() or self._stop.done()):
            remaining = await deadlines.remaining_s(has_mocked=bool(self._rounds and self._rounds.mocked_rounds))
            # Which deadline is next can change while waiting.
            either: list[asyncio.Future[Any]] = [work, self._stop]
            await asyncio.wait(either, timeout=min(remaining, 0.5), return_when=asyncio.FIRST_COMPLETED)
            self._masking.idle()
            self._remove_said_before(has_ended=False)
        if work.done():
            work.result()
            return "input_required" if self._reply.pending else "completed"
        if reason := self._stop.result():
            raise reason
        return "input_required" if any(map(is_rerun_question, self._reply.pending)) else "cancelled"

    async def _work(self, root: str) -> None:
        current_patience.set(self.patience)
        if self.plan.rerun and {CHANGED, ENCLOSING} & set(self.plan.rerun.declined):
            self.stop()
            await asyncio.Event().wait()
        async with AsyncExitStack() as stack:
            started = None
            try:
                if self._services.started:
                    with self._writer.not_waiting():
                        started = await stack.enter_async_context(self._services.started.serving(self.plan.target))
            except LoadError as failure:
                self._reply.log(failure.log, "error")
                raise
            self._link = started.link if started else None
            if self.plan.rerun and not (started and started.link.reported):
                raise TurnError("config", NOT_STARTED)
            if started:
                await stack.enter_async_context(self._script_in(started.link.scripts))
            await self._call_agent(root, started)

    @asynccontextmanager
    async def _script_in(self, scripts: dict[str, Script]) -> AsyncIterator[None]:
        # A call that has lost its turn's context is placed by its content, which gives the turn's id.
        turn = self.plan.turn
        scripts[turn.trace_id] = scripts[turn.id] = self._script
        stored = StoredTurn(turn.id, self.plan.target.agent.limits.mock_rounds)
        # Only a chat's turns are recorded, and one that is repeated is not stored again.
        if isinstance(self._script, Recorder) and not isinstance(self._script, Repeat):
            self._script.stored_turn = stored
        try:
            yield
        finally:
            try:
                await stored.settle()
            finally:
                del scripts[turn.trace_id], scripts[turn.id]
                if isinstance(self._script, FromStep | Repeat):
                    # The agent may go on after Greenroom has hung up, and must not then run its tools after all.
                    scripts[turn.trace_id] = Refusal()

    async def _call_agent(self, root: str, started: Started | None) -> None:
        plan, network = self._sent, self._services.network
        agent = plan.target.agent
        if isinstance(started, HostedAgent):
            agent = agent.with_changes(preset=started.framework)
        with self._writer.not_waiting():
            protocol, match = await detection.for_turn(plan.target, network)
        if match and match.preset:
            agent = agent.with_changes(preset=match.preset)
        transport = Transport(network, agent, self._writer, f"00-{plan.turn.trace_id}-{root}-01")
        adapter = registry.adapter_class(protocol)(replace(plan.target, agent=agent), transport)
        self._abilities = abilities = adapter.abilities_of(agent)
        self._writer.set_turn(protocol=protocol)
        if started:
            self._writer.set_turn(process_id=started.process_id)
        self._choose_file_forms(abilities)
        plan = await self._with_memory(plan, abilities, started)
        self._inherit(plan.parent, protocol)
        plan = replace(plan, target=replace(plan.target, agent=agent))
        self._rounds = Rounds(
            plan, self._services, adapter, self._writer, self._reply, self._so_far, self.redactor.add, started
        )
        try:
            await self._rounds.run()
        except TurnError as error:
            detection.confirm(self.plan.target, network, worked=error.kind == "agent")
            raise
        detection.confirm(self.plan.target, network, worked=True)

    async def _with_memory(self, plan: Plan, abilities: Abilities, started: Started | None) -> Plan:
        """On top of a session that knows the earlier turns of this branch, and no others."""
        holds, parent = abilities.history == "agent", plan.parent
        forgot = bool(started and may_have_forgotten(started, parent, agent_holds_history=holds))
        must_resend = bool(plan.fork and plan.history and not abilities.forks)
        is_inside = bool(started and started.link.reported)
        recordings = await recordings_of(plan) if is_inside and (forgot or must_resend) else {}
        is_recorded = bool(recordings) and all(recordings.values())
        if plan.rerun and must_resend and not is_recorded:
            raise TurnError("config", _EARLIER_NOT_RECORDED)
        repeat, rebuilt = partial(self._repeat, recordings), False
        if must_resend:
            plan, rebuilt = await in_new_session(plan, repeat), is_recorded
        # What an agent does without a model cannot be held back, so it is not sent a message again unasked.
        elif forgot and is_recorded and all(r and r.model_calls for r in recordings.values()) and not plan.session:
            try:
                plan, rebuilt = await in_new_session(plan, repeat), True
            except TurnError as error:  # The old session may still be there.
                self._reply.log(error.message, "warning")
        if must_resend or rebuilt:
            self._script.repeated_traces = [turn.trace_id for turn in plan.history]
        notices = process_notices(started, parent, forgot=forgot, rebuilt=rebuilt) if started else []
        if parent and not (must_resend or rebuilt):
            has_moved = holds and not _same_server(parent, self.plan.turn)
            notices += memory_notices(plan.history, has_moved=has_moved)
        for notice in notices:
            self._reply.notice(notice)
        return plan

    def _choose_file_forms(self, abilities: Abilities) -> None:
        given = self.plan.input
        if not given.files:
            return
        files = [
            f.model_copy(update={"sent_as": "native" if abilities.carries(f.media_type) else "text"})
            for f in given.files
        ]
        self._writer.set_turn(input=given.model_copy(update={"files": files}).model_dump())
        for file in files:
            document = self.plan.documents[file.id]
            if file.sent_as == "text" and document.left_out:
                self._reply.notice(f'{LEFT_OUT} "{file.name}": {document.left_out}.')
            if file.sent_as == "text" and not document.text:
                problem = f'This agent cannot take {file.media_type} files, and no text was read from "{file.name}".'
                raise TurnError("config", f"{problem} Remove the file, or extract its text first.")

    def _inherit(self, parent: Turn | None, protocol: str) -> None:
        agent = self.plan.target.agent
        # A session means nothing to another server.
        if parent and parent.session and parent.protocol in (protocol, None) and _same_server(parent, self.plan.turn):
            self._reply.session(**parent.session)
        elif parent is None and self.plan.session and not self.plan.fork:
            self._reply.session(**self.plan.session)
        state = parent.state if parent and parent.state is not None else agent.state
        if state is not None:
            self._reply.state(state)

    async def _repeat(self, recordings: Mapping[str, TurnRecording | None], plan: Plan, earlier: Turn) -> Turn:
        self._reply.log(f"Sent again, to a new session: {plan.turn.input.text or 'an answer'}")
        with self._writer.not_waiting():
            script = Repeat(recording) if (recording := recordings.get(earlier.id)) else Script(plan.input.mocks)
            script.repeated_traces = [turn.trace_id for turn in plan.history]
            run = TurnRun(plan, self._services, on_wire=self._writer.wire, script=script)
            # A call that has lost its context is placed in this turn, since only this one is stored.
            scripts = self._link.scripts if self._link else {}
            scripts[self.plan.turn.id] = script
            try:
                await run.run()
            finally:
                scripts[self.plan.turn.id] = self._script
        return run.unmasked()

    async def _end(self, root: str, ending: TurnEnded) -> Turn:
        with suppress(TurnError):  # the reply size limit, which has then failed the turn already
            self._reply.end_request()
        self._remove_said_before(has_ended=True)
        if isinstance(self._script, FromStep) and ending.status == "completed" and not self._script.reached:
            self._reply.notice(_NOT_REACHED)
        if self._rounds is None and (parent := self.plan.parent):
            # The agent was not reached, so its session stands where the parent left it.
            self._writer.set_turn(session=parent.session, state=parent.state)
        if ending.status == "input_required":
            self._writer.set_turn(pending=[item.model_dump() for item in self._reply.pending])
        ended = self._so_far().model_copy(update={"status": ending.status, "error": ending.error})
        # In the masked text, even a secret that the stream's end cut short is hidden.
        masked_text = self.fold.turn().text
        if gaps := gaps_of(self.plan, self._abilities, self._reply, ended):
            self._writer.set_turn(gaps=[gap.model_dump() for gap in gaps])
        self._reply.end_steps(ending.error.message if ending.error else None, stopped=ending.status == "cancelled")
        self._reply.update_step(root, response={"text": masked_text}, duration_ms=ending.latency_ms)
        if ended.text != masked_text:
            self._real.apply(StepSet(step_id=root, fields={"response": {"text": ended.text}}))
        self._writer.end_trace(has_dropped_wire=self._wire.has_dropped)
        # Otherwise the cost is that of the traced model calls, each of which knows whether it was paid for.
        if not (isinstance(self._script, Recorder) and self._script.answered_a_model):
            await _settle_cost(self._reply, self._writer)
        self._emit(ending)
        self._wire.end()
        return self.fold.turn()


def _script_of(plan: Plan) -> Script:
    if plan.rerun:
        return FromStep(plan.input.mocks, plan.rerun)
    return Recorder(plan.input.mocks) if plan.recording_of else Script(plan.input.mocks)


def _internal_failure() -> Failure:
    return Failure(kind="internal", message="Error processing request. The traceback is in the debug log.")


def _same_server(one: Turn, other: Turn) -> bool:
    def server(turn: Turn) -> tuple[str, object]:
        try:
            return addresses.origin(turn.agent.get("url", "")), turn.agent.get("app")
        except ValueError:  # a secret was masked in the address
            return turn.agent["url"], turn.agent.get("app")

    return server(one) == server(other)


async def _settle_cost(reply: Reply, writer: EventWriter) -> None:
    """One model call of unknown cost makes the total unknown: a part of it would pass for the whole."""
    charges = list(reply.charges.values())
    costs: list[float | None] = []
    for charge in charges:
        cost, model = charge.cost_usd, charge.model or reply.model_name
        if cost is None and model:
            cost = await price_soon(model, charge.usage)
        if cost is not None and charge.step_id:
            reply.update_step(charge.step_id, cost_usd=cost)
        costs.append(cost)
    if costs and None not in costs:
        source = "reported" if all(charge.cost_usd is not None for charge in charges) else "price_table"
        writer.set_turn(cost_usd=round(sum(cost or 0 for cost in costs), 12), cost_source=source)
