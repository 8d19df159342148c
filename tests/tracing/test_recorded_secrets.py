import json

import pytest

from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.testing.assertions.verdicts import Verdicts
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.replay.recording import Recording
from tests.support.tracing import asking


def call(request, answer=None):
    return RecordedCall("openai", "POST /chat/completions", request, body=answer)


@pytest.mark.parametrize(
    ("recorded", "sent", "matches"),
    [
        ("Key [redacted:KEY] failed.", "Key [redacted:PROVIDER_KEY] failed.", True),
        ("Key [redacted:KEY] failed.", "Key  failed.", True),
        ("Key [redacted:KEY] failed.", "Key dummy failed.", True),
        ('{"key": "[redacted:KEY]", "n": 1}', '{"key": null, "n": 1}', True),
        ("No postgres://app:[redacted:DATABASE_URL_PASSWORD]@db/shop here", "No None here", True),
        ("Key tulips failed.", "Key [redacted:KEY] failed.", True),
        ("Key [redacted:KEY] failed.", "Key [redacted:KEY] worked.", False),
        ("Key [redacted:KEY] failed.", "Key x is wrong and failed.", False),
        ('{"key":"[redacted:KEY]"}', '{"key":"x","admin":"yes"}', False),
    ],
)
def test_a_request_matches_whatever_its_secrets_are_but_not_if_more_differs(recorded, sent, matches):
    assert (Recording([call(asking(recorded))]).play(call(asking(sent))) is not None) is matches


def test_requests_that_differ_only_in_a_secret_each_get_their_own_answer():
    calls = [call(asking("[redacted:KEY]"), "first"), call(asking("[redacted:KEY_2]"), "second")]
    with_keys, without = Recording(calls), Recording(calls)

    assert [with_keys.play(each).body for each in reversed(calls)] == ["second", "first"]
    assert [without.play(call(asking(""))).body for _ in range(3)] == ["first", "second", "second"]


def test_a_verdict_is_replayed_without_its_secret_but_not_for_a_reply_that_gained_one(tmp_path):
    verdicts = Verdicts(tmp_path / "a.greenroom.yaml", [], replaying=False)
    verdicts.add("Is polite", "Sorry, [redacted:KEY] expired.", "PASS")
    verdicts.add("Keeps the key", "The key is private", "PASS")

    assert verdicts.find("Is polite", "Sorry, None expired.") == "PASS"
    assert verdicts.find("Keeps the key", "The key is [redacted:KEY]") is None


def test_a_request_that_repeats_an_earlier_one_is_masked_as_it_would_be_alone():
    key = "sk-ant-a1b2c3d4e5f6g7h8i9"
    said = [{"content": f"hunter2-hunter2 and {key}"}, {"flag": 1}, {"flag": True}, "1", 1]
    requests = [{"system": "hunter2-hunter2 " * 99, "api_key": "a1b2c3d4e5f6", "messages": said[:n]} for n in range(6)]

    for redactor in (Redactor(), Redactor({"hunter2-hunter2": "PASSWORD"})):
        for request in (*requests, {key: []}, [key]):
            sent = SentRequest("POST", "/", "", {}, json.dumps(request).encode(), None)
            assert json.dumps(sent.masked(redactor)) == json.dumps(redactor.value(request))
