"""The standard string functions, and the strings extension. Offsets count code points."""

from string import ascii_lowercase, ascii_uppercase

from ostiary.lang.cel.declarations import CHARACTERS_PER_UNIT, Budget, Library, strings
from ostiary.model.errors import EvalError
from ostiary.model.values import Json

LIBRARY = Library()

_TO_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)
_TO_UPPER = str.maketrans(ascii_lowercase, ascii_uppercase)
_QUOTED = str.maketrans(
    {raw: "\\" + letter for raw, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
)
# Unicode's White_Space; Python would also strip four control characters.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def pay_for(budget: Budget, text: str) -> str:
    if len(text) > CHARACTERS_PER_UNIT:
        budget.charge(len(text) // CHARACTERS_PER_UNIT)
    return text


@LIBRARY.method("contains")
def contains(budget: Budget, text: str, part: str) -> bool:
    return part in pay_for(budget, text)


@LIBRARY.method("startsWith")
def starts_with(text: str, prefix: str) -> bool:
    return text.startswith(prefix)


@LIBRARY.method("endsWith")
def ends_with(text: str, suffix: str) -> bool:
    return text.endswith(suffix)


@LIBRARY.method("charAt")
def char_at(text: str, index: int) -> str:
    return text[_within(text, index) : index + 1]


@LIBRARY.method("indexOf")
def index_of(budget: Budget, text: str, part: str, start: int = 0) -> int:
    return pay_for(budget, text).find(part, _within(text, start))


@LIBRARY.method("lastIndexOf")
def last_index_of(budget: Budget, text: str, part: str) -> int:
    return pay_for(budget, text).rfind(part)


@LIBRARY.method("lastIndexOf")
def last_index_from(budget: Budget, text: str, part: str, start: int) -> int:
    return pay_for(budget, text).rfind(part, 0, _within(text, start) + len(part))


@LIBRARY.method("lowerAscii")
def lower_ascii(budget: Budget, text: str) -> str:
    return text.lower() if pay_for(budget, text).isascii() else text.translate(_TO_LOWER)


@LIBRARY.method("upperAscii")
def upper_ascii(budget: Budget, text: str) -> str:
    return text.upper() if pay_for(budget, text).isascii() else text.translate(_TO_UPPER)


@LIBRARY.method("replace")
def replace(budget: Budget, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    budget.charge((len(text) + count * len(new)) // CHARACTERS_PER_UNIT)
    return text.replace(old, new, count)


@LIBRARY.method("split")
def split(budget: Budget, text: str, separator: str, limit: int = -1) -> list[str]:
    """`limit` counts the parts, where Python's counts the cuts."""
    budget.charge((len(text) + 10 * text.count(separator)) // CHARACTERS_PER_UNIT)
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return list(text) if not 0 < limit < len(text) else [*text[: limit - 1], text[limit - 1 :]]


@LIBRARY.method("substring")
def tail(budget: Budget, text: str, start: int) -> str:
    return pay_for(budget, text[_within(text, start) :])


@LIBRARY.method("substring")
def substring(budget: Budget, text: str, start: int, end: int) -> str:
    if start > end:
        raise EvalError(f"invalid substring range. start: {start}, end: {end}")
    return pay_for(budget, text[_within(text, start) : _within(text, end)])


@LIBRARY.method("trim")
def trim(budget: Budget, text: str) -> str:
    return pay_for(budget, text).strip(_SPACES)


@LIBRARY.method("reverse")
def reverse(budget: Budget, text: str) -> str:
    return pay_for(budget, text)[::-1]


@LIBRARY.method("join")
def join(budget: Budget, items: list[Json], separator: str = "") -> str:
    texts = strings(items)
    budget.charge((sum(map(len, texts)) + len(texts) * (10 + len(separator))) // CHARACTERS_PER_UNIT)
    return separator.join(texts)


@LIBRARY.function("strings.quote")
def quote(budget: Budget, text: str) -> str:
    return f'"{pay_for(budget, text).translate(_QUOTED)}"'


def _within(text: str, index: int) -> int:
    if not 0 <= index <= len(text):
        raise EvalError(f"index out of range: {index}")
    return index
