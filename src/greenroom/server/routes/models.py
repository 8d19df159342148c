"""Model mode: providers, their models, and a model step read back as a prompt."""

from fastapi import APIRouter
from pydantic import Field

from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import MASK
from greenroom.core.values import Json, Setting
from greenroom.models.call import ModelCall
from greenroom.models.prompt import Destination, Prompt, read_prompt
from greenroom.models.reader import read_call, with_inline_reasoning
from greenroom.operations.providers import ProviderRecord, ProviderSettings
from greenroom.operations.unmasking import model_request
from greenroom.server.auth.callers import Caller, Member
from greenroom.server.context import Ops, Shared
from greenroom.server.schemas import Page

router = APIRouter(tags=["models"])


class RawModelCall(Setting):
    request: Json = None
    response: Json = None


class ModelRequest(Setting):
    request: Json = Field(description="The `request` of a model step.")
    turn_id: str | None = Field(default=None, description="With `step_id`, your own secrets come sealed, not masked.")
    step_id: str | None = None
    url: str | None = Field(default=None, description="Where the request went. The answer then names that provider.")


@router.get("/providers")
async def list_providers(caller: Caller, ops: Ops, address: str | None = None) -> Page[ProviderRecord]:
    """With `address`, also the provider that this address is."""
    return Page(items=await ops.providers.listed(caller, address))


@router.put("/providers/{provider_id:path}")
async def set_provider(provider_id: str, new: ProviderSettings, caller: Member, ops: Ops) -> ProviderRecord:
    """For the whole team. The key is stored encrypted, and goes only to this address."""
    return await ops.providers.save(caller, provider_id, new)


@router.delete("/providers/{provider_id:path}", status_code=204)
async def reset_provider(provider_id: str, caller: Member, ops: Ops) -> None:
    """Forgets the address and the key that were entered."""
    await ops.providers.reset(caller, provider_id)


@router.get("/agents/{agent_id}/models")
async def list_models(agent_id: str, caller: Caller, ops: Ops, provider: str | None = None) -> Page[str]:
    """The models that Model mode can choose from for this agent. A provider's failure is a 502."""
    return Page(items=await ops.agents.models(caller, agent_id, provider))


@router.post("/prompts")
async def read_model_request(step: ModelRequest, caller: Caller, context: Shared, ops: Ops) -> Prompt:
    """The overrides with which a conversation in Model mode makes this request again. Nothing is stored."""
    request = step.request
    if step.turn_id and MASK.search(jsontext.dumps(request)):
        vault = context.workspace.vault
        request = await context.database.read(model_request, vault, caller, request, step.turn_id, step.step_id)
    destination = await ops.providers.destination(caller, step.url) if step.url else Destination()
    return read_prompt(request).model_copy(update=dict(destination))


@router.post("/model-calls")
def read_model_call(call: RawModelCall, _: Caller) -> ModelCall:
    """A model step's request and response in one shape for every API. Nothing is stored."""
    return with_inline_reasoning(read_call(call.request, call.response))
