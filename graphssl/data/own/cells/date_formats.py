"""The formats that a date or a time of day may have. A cell must fit one of them from end to end."""

import re

LAST_TWO_DIGIT_YEAR = 2039
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
# Hours ahead of UTC. CST, IST and BST are missing, because each is the name of several zones.
ZONES = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    **{"WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
    **{"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10},
}

_FLAGS = re.IGNORECASE | re.VERBOSE
_DAY_NAME = r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_WEEKDAY = rf"({_DAY_NAME} \.?,?\ )?"
_MONTH = r"""(?P<month> jan(uary)? | feb(ruary)? | mar(ch)? | apr(il)? | may | june? | july? | aug(ust)? | sept?(ember)?
    | oct(ober)? | nov(ember)? | dec(ember)?) \.?"""
_DAY = r"(?P<day>\d\d?) (st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d) (?!\d)"
_CLOCK = r"""(?P<hour>\d\d?)
    ( [:h](?P<minute>\d\d?) (:(?P<second>\d\d?([.,]\d+)?))? | (?=\s?[ap]\.?m) ) (\s?(?P<half>[ap])\.?m\.?)?"""
_BASIC_CLOCK = r"[T\ ](?P<hour>\d\d) ((?P<minute>\d\d) (?P<second>\d\d([.,]\d+)?)?)?"
# An offset counts from UTC as in ISO 8601, also after GMT. A name that follows it only repeats it.
_ZONE = rf"""( \s? (gmt|utc)? \s? (?P<sign>[+-]) (?P<hours>\d\d?) (:?(?P<minutes>\d\d))? (\ [a-z]+ | \ \(.*\) | \[.*\])?
    | \s? (?P<zone>(?![ap]m\b|{_DAY_NAME}) [a-z][a-z_/]*) (\[utc\])? | ,?\ \(?{_DAY_NAME}\)? )?"""

_DAY_AND_MONTH = r"""(?! \d\.\d+\.\d\d\b | \d+\.\d\.\d\d\b )                             # 1.2.10 is a version
    (?P<left>\d\d?) (?P<mark>[-/.])\ ? (?P<right>\d\d?) (?P=mark)\ ? (?P<year>\d{4}|\d\d) \b(?![./-])"""
_DAYS = [
    r"(?P<year>\d{4}) (?P<mark>[-/.]) (?P<month>\d\d?) (?P=mark) (?P<day>\d\d?) (?![\d.])",  # 2024-01-31
    _DAY_AND_MONTH,  # 31/01/2024 or 01/31/24
    r"(?P<year>\d{4}) (?P<month>\d\d) (?P<day>\d\d) (?=T\d{4})",  # 20240131T0900
    r"(?P<year>\d{4}) (年|년\ |\.\ ) (?P<month>\d\d?) (月|월\ |\.\ ) (?P<day>\d\d?) [日일.]?",
    rf"(?P<year>\d{{4}}) [ /-] {_MONTH} [ /-] (?P<day>\d\d?) \b",  # 2024-Jan-31
    rf"{_DAY} (\ of)? [ /-]? {_MONTH} ,?[ /-]? {_YEAR}",  # 31 January 2024 or 31-Jan-24
    rf"{_MONTH} (\ +|[/-]) {_DAY} (,\ ? | (\ +|[/-])(?=\d{{4}})) {_YEAR}",  # January 31, 2024
]
_OTHERS = [
    r"(?P<year>\d{4}) [-/] (?P<month>0[1-9]|1[0-2])",  # 2024-01
    r"(?P<month>\d\d?) / (?P<year>(19|20)\d\d)",  # 1/2024
    r"(?P<year>\d{4}) -? Q(?P<quarter>[1-4])",  # 2024Q1
    rf"{_MONTH} (-|[ /](?=\d{{4}})) {_YEAR}",  # January 2024, or Excel's Jan-24
    rf"{_WEEKDAY} {_MONTH} \ + {_DAY} \ {_CLOCK} {_ZONE} \ (?P<year>\d{{4}})",  # Wed Jan 31 09:00:00 UTC 2024
    rf"(?=\d+(:\d\d|\s?[ap]m)) {_CLOCK} (?=$|z$|\+\d\d:\d\d$) {_ZONE}",  # 09:00, but not the odds 1:2
]
_STARTS = [re.compile(_WEEKDAY + day, _FLAGS) for day in _DAYS]
_FORMATS = [
    re.compile(pattern, _FLAGS)
    for pattern in [
        *(rf"{_WEEKDAY} {day} ( (T | : | -(?=\S{{8}}) | ,?\s+(at\ |-\ )?) {_CLOCK} )? {_ZONE}" for day in _DAYS),
        *(rf"{_WEEKDAY} {day} {_BASIC_CLOCK} {_ZONE}" for day in _DAYS),
        *_OTHERS,
    ]
]

Fields = dict[str, str]


def starts_with_date(cell: str) -> bool:
    return any(start.match(cell) for start in _STARTS) or fields_of(cell) is not None


def fields_of(cell: str) -> Fields | None:
    """What the cell states, such as its "year" and its "hour". A day and a month in digits are "left" and "right"."""
    match = next(filter(None, (pattern.fullmatch(cell) for pattern in _FORMATS)), None)
    return match and {name: text for name, text in match.groupdict().items() if text}


def has_unknown_zone(fields: Fields) -> bool:
    return fields.get("zone", "Z").upper() not in ZONES


def in_iso_form(fields: Fields, is_day_first: bool) -> str:
    """Blank if the fields contradict each other. Whether the calendar has such a day is not checked."""
    day, month = fields.get("day", "1"), fields.get("month", "1")
    if "left" in fields:
        day, month = (fields["left"], fields["right"]) if is_day_first else (fields["right"], fields["left"])
    if "quarter" in fields:
        month = str(3 * int(fields["quarter"]) - 2)
    elif not month.isdigit():
        month = str(MONTHS.index(month[:3].lower()) + 1)
    hour, half = int(fields.get("hour", 0)), fields.get("half", "").lower()
    if has_unknown_zone(fields) or (half == "a" and hour > 12):
        return ""
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    second, _, fraction = fields.get("second", "0").replace(",", ".").partition(".")
    clock = f"{hour:02}:{fields.get('minute', '0'):0>2}:{second:0>2}.{fraction[:9] or 0}"
    return f"{_year(fields.get('year', '1970')):04}-{month:0>2}-{day:0>2}T{clock}{_offset(fields)}"


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    return LAST_TWO_DIGIT_YEAR - (LAST_TWO_DIGIT_YEAR - int(digits)) % 100


def _offset(fields: Fields) -> str:
    if "sign" in fields:
        return f"{fields['sign']}{fields['hours']:0>2}:{fields.get('minutes', '00')}"
    return f"{ZONES[fields.get('zone', 'Z').upper()]:+03}:00"
