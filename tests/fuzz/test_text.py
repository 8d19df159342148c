"""The small parsers: framing, think tags, JSON text, paths, templates, addresses and redaction."""

import json
from contextlib import suppress

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError, TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.paths import at_path, pick, valid_path
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.secrets.streaming import StreamRedactor
from greenroom.core.turn.events import TextAppended
from greenroom.net.framing import Lines, ServerEvents
from greenroom.protocols.rest.generic import fill_template
from greenroom.testing.assertions.matching import json_in
from tests.fuzz.effort import fuzzed
from tests.fuzz.mutation import any_text, any_value, cut, garbled, garbled_bytes, mutated_text, strictly_read
from tests.support.replies import written

DOCUMENT = {"choices": [{"text": "a", "a.b": [1, 2.5, None]}], "0": {"*": True}}
PATHS = ("$.choices[0].text", 'choices[-1]["a.b"][1]', "choices.0.text", "choices[*].text", "$['0']")
URLS = ("http://ada:p%40ssword@localhost:8000/v1?key=k12345#a", "[::1]:80/a", "wss://example.com/agents/a", ":8000")


def events_in(pieces):
    lines, events = Lines(), ServerEvents()
    found = [events.feed(line) for piece in pieces for line in lines.feed(piece)]
    found += [*map(events.feed, lines.finish()), events.finish()]
    return [(event.name, event.data) for event in found if event]


@fuzzed(100)
def test_events_come_back_as_they_were_framed(random):
    sent = [(random.choice([None, "delta"]), json.dumps(any_value(random), ensure_ascii=False)) for _ in range(4)]
    sent = [(name, jsontext.clean_text(data)) for name, data in sent]
    end, space = random.choice(["\n", "\r\n", "\r"]), random.choice(["", " "])
    frames = [f"{f'event:{space}{name}{end}' if name else ''}data:{space}{data}{end}{end}" for name, data in sent]

    assert events_in(cut("".join(frames).encode(random.choice(["utf-8", "utf-8-sig"])), random)) == sent


@fuzzed(100)
def test_any_bytes_give_the_same_events_wherever_they_are_cut(random):
    text = garbled('event: a\r\ndata: {"a": "\u20ac"}\r\ndata: 2\n\n: ping\n\ndata: [DONE]', random, ["data:", "\r\n"])
    data = garbled_bytes(text.encode(errors="surrogatepass"), random)

    assert events_in(cut(data, random)) == events_in([data])


@fuzzed(150)
def test_think_tags_are_read_the_same_wherever_the_text_is_cut(random):
    def read(pieces):
        with written() as result:
            for piece in pieces:
                result.reply.text(piece)
        return result.turn.reasoning, result.turn.text

    marks = ["<think>", "</think>", "<", "</thi", "`", "```", "\n", " ", "a", "b, ", '("', "\ud83c\udf27", "\ud83c"]
    text = "".join(random.choices(marks, k=random.randint(1, 12)))

    assert read(cut(text, random)) == read([text]), text


@fuzzed(150)
def test_whatever_is_read_as_json_is_written_as_json_and_reads_back(random):
    text = mutated_text(json.dumps(DOCUMENT), random)

    value = jsontext.clean(jsontext.parse_or_text(text))

    assert strictly_read(jsontext.dumps(value)) == value
    assert len(jsontext.excerpt(value, 20)) <= 23
    with suppress(ValueError):
        json_in(garbled(f"Here:\n```json\n{text}\n```", random))


def test_what_json_spells_but_cannot_hold_is_replaced_on_reading():
    assert jsontext.parse_or_text("[1e999, -1e999, NaN, 0.5]") == ["Infinity", "-Infinity", "NaN", 0.5]
    for half in ("\ud83c", r"\ud83c", r"\uD83C"):
        assert jsontext.parse_or_text(f'{{"{half}": ["{half}"]}}') == {"\ufffd": ["\ufffd"]}


@fuzzed(150)
def test_any_path_leads_to_a_value_or_to_nothing(random):
    path = garbled(random.choice(PATHS), random, ["[0]", ".0", '["', "[*]"])

    assert isinstance(pick(DOCUMENT, path), list)
    try:
        valid_path(path)
    except ValueError as error:
        assert str(error).startswith("not a path")
    else:
        with suppress(LookupError):
            at_path(DOCUMENT, path)


@fuzzed(60)
def test_no_message_changes_the_shape_of_a_request_template(random):
    message = any_text(random, ["{{message}}", "\\1", '"}'])
    request = {"whole": "{{ message }}", "parts": ["Say {{message}}."]}

    assert fill_template(request, {"message": message}) == {"whole": message, "parts": [f"Say {message}."]}
    with suppress(TurnError):
        fill_template(garbled("{{message}} {{history}}", random), {"message": message, "history": any_value(random)})


@fuzzed(150)
def test_an_address_is_refused_or_can_be_used(random):
    typed = jsontext.clean_text(garbled(random.choice(URLS), random, ["@", "://", "?", "\u2100"]))

    Redactor(credentials.secrets_of(Agent(url=typed))).agent(Agent(url=typed))
    with suppress(InputError):
        url = addresses.normalise(typed)
        assert addresses.origin(addresses.join(url, "models")) == addresses.origin(url)
        assert "p%40ssword@" not in addresses.display(url).split("/")[2]


@fuzzed(150)
def test_a_stream_is_redacted_as_its_whole_text_is(random):
    secrets = ["".join(random.choices("ab/", k=random.randint(6, 8))) for _ in range(2)]
    secrets[1] = random.choice([secrets[1], secrets[0] + "b", secrets[0][3:] + "aaa"])
    text = "".join(random.choices([*secrets, "a", "b", " ", secrets[0][:4]], k=8)) + "."
    redactor, events = Redactor(dict.fromkeys(secrets, "KEY")), []
    stream = StreamRedactor(redactor, events.append, lambda _: None)

    for piece in cut(text, random):
        stream.event(TextAppended(part_id="p", text=piece))
    stream.flush()

    shown = "".join(event.text for event in events)
    assert shown == redactor.text(text), (secrets, text)
    assert not any(secret in shown for secret in secrets)
