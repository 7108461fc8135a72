"""Makes a random string that matches a regular expression."""

import random
import re
import string
import warnings
from functools import lru_cache
from importlib import import_module
from typing import Any

from ostiary.lang.regex import compile_regex
from ostiary.lang.scope import Context
from ostiary.model.errors import EvalError

_PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " "
_OPEN_REPEATS = 16  # what `*`, `+` and `{n,}` may add


def text_matching(pattern: str, context: Context) -> str:
    """Each call in a rule gives another string, and the rule, run again, gives the same ones.

    The budget left tells the calls apart, since it starts afresh with each run and every call pays.
    """
    context.charge(1 + len(pattern))
    dice = random.Random(context.seed + f"{context.policy} {context.budget} {pattern}".encode())
    return _write(_parse(pattern), dice, context)


@lru_cache(maxsize=64)
def _parse(pattern: str) -> Any:
    compile_regex(pattern)
    try:
        with warnings.catch_warnings(action="ignore"):  # of what a later Python may read otherwise
            return import_module("re._parser").parse(pattern)  # RE2 does not show its tree.
    except (re.error, RecursionError) as error:
        raise EvalError(f"cannot make text for this pattern: {error}") from None


def _write(parts: Any, dice: random.Random, context: Context) -> str:
    context.charge(1 + len(parts))
    text = ""
    for kind, detail in parts:
        match kind.name:
            case "LITERAL":
                text += chr(detail)
            case "ANY":
                text += dice.choice(_PRINTABLE)
            case "NOT_LITERAL":
                text += dice.choice(_PRINTABLE.replace(chr(detail), ""))
            case "IN":
                text += _member(tuple(detail), dice)
            case "BRANCH":
                text += _write(dice.choice(detail[1]), dice, context)
            case "SUBPATTERN":
                text += _write(detail[3], dice, context)
            case "MAX_REPEAT" | "MIN_REPEAT":
                least, most, body = detail
                count = dice.randint(least, most if most <= 1000 else least + _OPEN_REPEATS)
                text += "".join(_write(body, dice, context) for _ in range(count))
    return text


def _member(members: tuple[Any, ...], dice: random.Random) -> str:
    alphabet = _alphabet(members)
    if not alphabet:
        raise EvalError("cannot make text for this pattern: a class holds no printable character")
    return dice.choice(alphabet)


@lru_cache(maxsize=64)
def _alphabet(members: tuple[Any, ...]) -> str:
    found: set[str] = set()
    for kind, detail in members:
        if kind.name == "LITERAL":
            found.add(chr(detail))
        elif kind.name == "RANGE":
            found.update(map(chr, range(detail[0], min(detail[1], detail[0] + 255) + 1)))
        elif kind.name == "CATEGORY":
            letter = detail.name.rpartition("_")[2][0]  # of DIGIT, SPACE or WORD
            found.update(re.findall("\\" + (letter if "NOT" in detail.name else letter.lower()), _PRINTABLE))
    return "".join(sorted(set(_PRINTABLE) - found if members[0][0].name == "NEGATE" else found))
