"""The many ways to write a time, brought to one: a date, a space and a clock time with colons."""

import re

from trimtab_service.ingest.names import tidy

LONGEST = 80
_NAME = r"[^\W\d_]{3,10}"
_DATE = (
    r"\d{4}[-/._ ]\d\d?[-/._ ]\d\d?|\d\d?[-/._]\d\d?[-/._](?:\d{4}|\d\d)|\d\d? \d\d? \d{4}|\d{8}|"
    rf"\d\d?[-/. ]{{0,2}}{_NAME}[-/. ]{{0,2}}(?:\d{{4}}|\d\d)|{_NAME}\.? \d\d?,? \d{{4}}"
)
_WEEKDAY = (
    r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|[a-z]{3,7}(?:tag|dag|di|woch)|dimanche|lunes|martes|miércoles|jueves|"
    r"viernes|sábado|domingo|mo|di|mi|do|fr|sa|so|ma|wo|vr|za|zo|lun|mer|mié|jeu|jue|ven|vie|sam|sáb|dim|dom"
)
_STEPS = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        # What stands around a time: a PLC's type (DT#), brackets, a weekday, words such as "at".
        (r"^(?:[a-z_]{1,14}#|'|[\[#](?=\d.*[\]#]$))|(?<=[\dmz])[\]#]$(?<![a-z]{2}\])", ""),
        (rf"^(?:{_WEEKDAY})\.?,? ", ""),
        (r",? (?:at|um|om|à|a las|às|del?|klo?\.?|[@/|-])(?= )|(?<=\d\d) ?(?:uhr|uur|hrs?|h)$", ""),
        # Chinese, Japanese and Korean.
        (r"^(\d+) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일] ?(?=(.?))", r"\1-\2-\3 "),
        (
            r"(\d+)[時时시] ?(\d+)[分분](?: ?(\d+)[秒초])?",
            lambda match: ":".join(part.zfill(2) for part in match.groups("0")),
        ),
        (r"(?:上午|午前|오전) ?(.+)", r"\1 AM"),
        (r"(?:下午|午後|오후) ?(.+)", r"\1 PM"),
        # Java prints the year last, and some loggers the clock time first.
        (r"^(\D+ \d\d?) (\d\d?:\d\d.*) (\d{4})$", r"\1 \3 \2"),
        (rf"^(\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?),? ({_DATE})$", r"\2 \1"),
        # The date's own punctuation.
        (r"^(\d{4})([:_])(\d\d)\2(\d\d)(?!\d)", r"\1-\3-\4"),
        (r"^(\d\d)_(\d\d)_(\d{4})", r"\1-\2-\3"),
        (r"^(\d+\. ?\d+\. ?\d+)\.(?= |$)", r"\1"),
        # The clock time's: none, points, dashes or letters.
        (r"^(\d{8})[T _-]?(\d\d)(\d\d)(\d\d)(\d{3})$", r"\1 \2:\3:\4.\5"),
        (rf"^(\d{{8}}|(?:{_DATE})(?=[T _-]))[T _-]?(\d\d)(\d\d)(\d\d)(?!\d)", r"\1 \2:\3:\4"),
        (
            rf"^(\d{{8}}_?|(?:{_DATE})(?=[T ]))[T ]?(\d\d)(\d\d)(?!\d)",
            lambda match: "{} {}:{}".format(match[1].strip("_"), match[2], match[3]),
        ),
        (
            rf"^({_DATE}),?[T _:-]{{1,2}}(\d\d?)(?:[-._:]| ?h ?)(\d\d)(?:[._:]|-(?!\d\d:)|m(?:in)? ?)(\d\d)s?(?!\d)",
            r"\1 \2:\3:\4",
        ),
        (rf"^({_DATE}),?[T _:-]{{1,2}}(\d\d?)(?:[-._:]| ?h ?)(\d\d)(?:m(?:in)?)?(?!\d)", r"\1 \2:\3"),
        (rf"^((?:19|20)\d{{6}}|(?:{_DATE})(?=[T ]))[T ]?(\d\d?)(Z| ?[ap]\.? ?m\.?|)$", r"\1 \2:00\3"),
    )
]


def respelled(text: str) -> str:
    text = tidy(text[:LONGEST])
    for pattern, replacement in _STEPS:
        text = pattern.sub(replacement, text)
    return text.strip() if ":" in text else f"{text.strip()} 0:00"


def resembles_time(text: str) -> bool:
    """Whether this has the digits of a date and a clock time, in whatever spelling."""
    runs = re.findall(r"\d+", text[:LONGEST])
    digits = sum(map(len, runs))
    return 9 <= digits <= 26 and len(text) - digits <= 24 and (len(runs) >= 4 or bool(re.search(r"\d:\d\d", text)))
