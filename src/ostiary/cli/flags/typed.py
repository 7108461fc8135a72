"""The flags as they were typed. argparse keeps only the last of a repeated one, and forgets their order."""

import argparse
from collections.abc import Iterator, Sequence

from msgspec import Struct

TRUE, FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class TypedFlag(Struct, frozen=True):
    action: argparse.Action
    spelling: str
    value: str  # "true" or "false" for a switch
    followers: list[str]  # the operands between it and the next flag

    @property
    def name(self) -> str:
        """The long spelling that the help lists first."""
        return next(option for option in self.action.option_strings if option.startswith("--"))

    @property
    def is_repeatable(self) -> bool:
        return isinstance(self.action, argparse._AppendAction)


def typed_flags(parser: argparse.ArgumentParser, words: Sequence[str]) -> list[TypedFlag]:
    """Unknown flags and missing values are left for argparse to report."""
    found: list[TypedFlag] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            found += _flags_in(word, rest, parser._option_string_actions)
        elif found:
            found[-1].followers.append(word)
    return found


def overridden(flags: Sequence[TypedFlag]) -> Iterator[str]:
    """Say which flags that take one value were given another."""
    latest: dict[str, TypedFlag] = {}
    for flag in flags:
        earlier = latest.get(flag.action.dest)
        if earlier and earlier.value != flag.value and not flag.is_repeatable:
            yield f"{flag.name} takes one value, and is given two"
        latest[flag.action.dest] = flag


def _flags_in(word: str, rest: Iterator[str], known: dict[str, argparse.Action]) -> Iterator[TypedFlag]:
    """Read `--flag`, `--flag=value`, `-f`, `-fvalue`, or several short flags as in `-tp`."""
    while word:
        spelling = word.partition("=")[0] if word.startswith("--") else word[:2]
        action, attached = known.get(spelling), word[len(spelling) :]
        if action is None:
            return
        word = ""
        if action.nargs != 0:
            value = attached.removeprefix("=") if attached else next(rest, "")
        elif attached.startswith("="):
            value = "false" if attached[1:].lower() in FALSE else "true"
        else:
            value = "false" if spelling.startswith("--no-") else "true"
            word = f"-{attached}" if attached else ""
        yield TypedFlag(action, spelling, value, [])
