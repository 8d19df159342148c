import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.replies import written

CASES = {
    "\n<think>\nTwo plus two.\n</think>\n\nIt is 4.": ("Two plus two.", "It is 4."),
    "<think>Never closed": ("Never closed", ""),
    "<think>\n\n</think>\n\nNo thought.": ("", "No thought."),
    "First.\n<think>Hm.</think> Second.<think>Ah.</think>": ("Hm.\n\nAh.", "First.\n\nSecond."),
    "The template opened it.\n</think>\nAnswer.": ("The template opened it.", "Answer."),
    "Use `<think>` and\n```\n<think>x</think>\n```": ("", "Use `<think>` and\n```\n<think>x</think>\n```"),
    "Models write <think> first, and </think> last.": ("", "Models write <think> first, and </think> last."),
    "Okay, <think>hm</think> yes": ("", "Okay, <think>hm</think> yes"),
    "1 < 2, <thinking>, <thin": ("", "1 < 2, <thinking>, <thin"),
    "Rain \ud83c\udf27, half \ud83c": ("", "Rain \N{CLOUD WITH RAIN}, half \ufffd"),
}


@pytest.mark.parametrize("text", CASES, ids=ascii)
@settings(max_examples=20)
@given(size=st.integers(1, 80))
def test_reasoning_is_told_from_the_answer_wherever_the_stream_is_cut(text, size):
    with written() as result:
        for start in range(0, len(text), size):
            result.reply.text(text[start : start + size])

    assert (result.turn.reasoning, result.turn.text) == CASES[text]
