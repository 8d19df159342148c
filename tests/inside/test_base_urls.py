import json
import subprocess

import pytest

from greenroom.core.agent import Tap
from greenroom.core.secrets.known import Secrets
from greenroom.processes.environment import Link, command_environment
from tests.inside.hosting import environment, interpreter_of


@pytest.mark.slow
def test_langchain_sees_openais_own_address_although_a_tap_is_set(link):
    """No model is called."""
    program = (
        "import json, os; from langchain_openai import ChatOpenAI; import openai; m = ChatOpenAI(model='m');"
        "child = os.popen('echo $OPENAI_BASE_URL').read().strip();"
        "print(json.dumps([m.stream_usage, str(openai.OpenAI().base_url), os.environ['OPENAI_API_BASE'], child]))"
    )
    tap = link.url.removesuffix("/inside")
    variables = command_environment(Link(tap, Secrets()), Tap(openai="https://api.openai.com/v1"))
    given = {name: value for name, value in variables.items() if name.startswith(("GREENROOM_", "OPENAI_"))}
    env = environment(**given | {"OPENAI_API_KEY": "unused"})

    printed = subprocess.check_output([interpreter_of("langchain"), "-c", program], env=env, timeout=120)

    assert json.loads(printed) == [True, "https://api.openai.com/v1/", "https://api.openai.com/v1", tap]
