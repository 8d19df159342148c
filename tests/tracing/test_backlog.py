import asyncio
from functools import partial

from greenroom.core.turn.backlog import StoredTurn


async def test_a_turn_settles_only_when_all_is_saved_in_order_even_after_a_failure(caplog):
    turn, saved = StoredTurn("turn", 1), []

    async def save(name, seconds):
        await asyncio.sleep(seconds)
        saved.append(name)

    async def fail():
        raise OSError("The disk is full.")

    async def read():
        await asyncio.sleep(0.01)
        turn.saving.add(partial(save, "ending", 0))

    turn.saving.add(partial(save, "opening", 0.03))
    turn.saving.add(fail)
    turn.reading.add(read)
    await turn.settle()

    assert saved == ["opening", "ending"]
    assert "The disk is full." in caplog.text
