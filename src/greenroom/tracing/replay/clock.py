"""Tells a reading of the clock from any other date or time."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
_MONTH, _DAY = (f"(?:{'|'.join([*names, *(name[:3] for name in names)])})" for names in (_MONTHS, _DAYS))
_NTH = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_ISO = rf"\d{{4}}-\d\d-\d\d[T ]{_TIME}(?:Z|[+-]\d\d:?\d\d)?"
_DATE = (
    rf"\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|{_MONTH} {{1,2}}{_NTH}(?:,? \d{{4}})?|{_NTH}[ -](?:of )?{_MONTH}(?:,?[ -]\d{{4}})?"
)
_TIME_OF_DAY = rf"{_TIME}(?:\s?[AaPp][Mm])?(?: ?(?:UTC|GMT|[A-Z]{{1,3}}[SDE]T|Z))?(?: ?[+-]\d{{4}})?"
_EPOCH = r"\d{10}(?:\.\d+|\d{3})?"
#: These are ordinary words too, so they count only beside a fuller reading.
PART = re.compile(rf"{_DAY}|20\d\d")
SPELLINGS = f"{_ISO}|{_DATE}|{_TIME_OF_DAY}|{_EPOCH}|{PART.pattern}"
#: An agent reads the clock some time before it calls its model, and may round it.
_MINUTES_AROUND = range(-5, 2)


class Clock:
    """The minutes in which a run took place, in its own time zone and in UTC."""

    def __init__(self, moments: Iterable[datetime | None] = ()) -> None:
        self._minutes: set[int] = set()
        self._local: set[datetime] = set()
        for moment in filter(None, moments):
            self.add(moment)

    def add(self, moment: datetime) -> None:
        minutes, local = _around(int(moment.timestamp() // 60), moment.utcoffset() or timedelta())
        self._minutes.update(minutes)
        self._local.update(local)

    def readings(self, text: str) -> set[str]:
        """The ways of spelling by which this text is a reading of this clock. Mostly none."""
        if re.fullmatch(_EPOCH, text):
            return {"epoch"} if int(text[:10]) // 60 in self._minutes else set()
        if re.fullmatch(_ISO, text):
            try:
                moment = datetime.fromisoformat(text).replace(second=0, microsecond=0)
            except ValueError:
                return set()
            is_near = moment.timestamp() // 60 in self._minutes if moment.tzinfo else moment in self._local
            return {"iso"} if is_near else set()
        numbers = [int(digits) for digits in re.findall(r"\d+", text)]
        if re.fullmatch(_TIME_OF_DAY, text):
            half = re.search(r"[\d\s]([ap])m", text.lower())
            hour = numbers[0] % 12 + 12 * (half[1] == "p") if half else numbers[0]
            return {"time"} if any((at.hour, at.minute) == (hour, numbers[1]) for at in self._local) else set()
        if not (re.fullmatch(_DATE, text) or PART.fullmatch(text)):
            return set()
        said = (*re.findall("[A-Z][a-z]{2}", text), *numbers)
        return {name for at in self._local for name, fields in _dates(at) if fields == said}


@lru_cache(maxsize=64)
def _around(minute: int, offset: timedelta) -> tuple[list[int], list[datetime]]:
    minutes = [minute + n for n in _MINUTES_AROUND]
    in_utc = [datetime(1970, 1, 1) + timedelta(minutes=each) for each in minutes]
    return minutes, [*in_utc, *(each + offset for each in in_utc)]


def _dates(at: datetime) -> Iterator[tuple[str, tuple[str | int, ...]]]:
    month = _MONTHS[at.month - 1][:3]
    yield from (("weekday", (_DAYS[at.weekday()][:3],)), ("year", (at.year,)), ("ymd", (at.year, at.month, at.day)))
    yield from (("month day", (month, at.day)), ("month day year", (month, at.day, at.year)))
    for year in (at.year, at.year % 100):
        yield from (("dmy", (at.day, at.month, year)), ("mdy", (at.month, at.day, year)))
