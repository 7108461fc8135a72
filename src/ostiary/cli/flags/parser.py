"""Parses a command's words with argparse, and sees to it that none of them is ignored.

argparse keeps only the last of a repeated flag and forgets the order of the words, so this reads them too.
"""

import argparse
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from msgspec import Struct

from ostiary.model.errors import UsageError

AddFlag: TypeAlias = Callable[..., None]  # takes what `ArgumentParser.add_argument` takes
_Predicate: TypeAlias = Callable[[argparse.Namespace], object]

_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class Flag(Struct, frozen=True):
    name: str  # the long spelling that the help lists first
    action: argparse.Action
    is_repeatable: bool

    @property
    def is_switch(self) -> bool:
        return self.action.nargs == 0

    @property
    def variable(self) -> str:
        return "OSTIARY_" + self.name.removeprefix("--").upper().replace("-", "_")


class TypedFlag(Struct, frozen=True):
    flag: Flag
    spelling: str
    value: str | bool
    followers: list[str]  # the operands between it and the next flag

    @property
    def asks_for_something(self) -> bool:
        """`--flag=` and `--flag=false` do not, whereas `--no-flag` does."""
        return bool(self.value) or self.spelling.startswith("--no-")


class FlagParser:
    """One command's flags. Each also reads `OSTIARY_<FLAG>`, and a switch also takes `=true` or `=false`.

    The help ends with a flag's default, unless it words that itself.
    """

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._parser = parser
        self._by_spelling: dict[str, Flag] = {}
        self._without_effect: list[tuple[set[str], str, _Predicate]] = []
        self.add: AddFlag = partial(self._add, parser.add_argument)
        self._operands: list[str] = []
        self._shorten_usage()

    @property
    def flags(self) -> list[Flag]:
        return [flag for spelling, flag in self._by_spelling.items() if spelling == flag.name]

    def group(self, title: str, description: str | None = None) -> AddFlag:
        """Start a section of the help, and return the function that adds flags to it."""
        return partial(self._add, self._parser.add_argument_group(title, description).add_argument)

    def no_effect(self, *names: str, reason: str, when: _Predicate) -> None:
        """Declare when flags that were added can have no effect. `reason` reads like "with --url"."""
        self._without_effect.append(({self._by_spelling[name].name for name in names}, reason, when))

    def only_with(self, needed: str, *names: str) -> None:
        """Declare that the other flags have no effect without the first."""
        field = self._by_spelling[needed].action.dest
        self.no_effect(*names, reason=f"without {needed}", when=lambda given: not getattr(given, field))

    def parse(
        self, words: Sequence[str], environment: Mapping[str, str]
    ) -> tuple[argparse.Namespace, list[TypedFlag]]:
        """Return the values, whose `typed` holds the names of the flags among the words, and those flags."""
        typed = self._typed_flags(words)
        switches = {each.flag.action.dest: each.value for each in typed if each.flag.is_switch}
        defaults = []
        for flag, text in self._set_in(environment, but={each.flag.name for each in typed}):
            if flag.is_switch:
                switches[flag.action.dest] = _truth(text, flag.variable)
            else:
                defaults += [
                    f"{flag.name}={item}" for item in (text.split(",") if flag.is_repeatable else [text])
                ]
        plain = [word for word in words if not self._is_switch_with_value(word)]
        arguments = self._parser.parse_intermixed_args([*defaults, *plain])
        vars(arguments).update(switches, typed={each.flag.name for each in typed if each.asks_for_something})
        return arguments, typed

    def idle(self, typed: Sequence[TypedFlag], arguments: argparse.Namespace) -> Iterator[str]:
        """Say which typed flags can have no effect. Values from the environment are only defaults."""
        for each in typed:
            for names, reason, applies in self._without_effect:
                if each.flag.name in names and each.asks_for_something and applies(arguments):
                    yield f"{each.spelling} has no effect {reason}"

    def _add(self, add_argument: Callable[..., argparse.Action], *spellings: str, **options: Any) -> None:
        action = add_argument(*spellings, **options)
        is_plain = type(action.default) in (str, int) and action.default != ""
        if is_plain and "default" not in (action.help or ""):
            action.help = f"{action.help or ''} (default: %(default)s)".lstrip()
        if action.option_strings:
            name = next(each for each in spellings if each.startswith("--"))
            flag = Flag(name, action, is_repeatable=options.get("action") in ("append", "extend"))
            self._by_spelling |= dict.fromkeys(action.option_strings, flag)
        else:
            form = {"*": "[{}...]", "+": "{}...", "?": "[{}]"}.get(str(action.nargs), "{}")
            self._operands.append(form.format(action.metavar))
            self._shorten_usage()

    def _shorten_usage(self) -> None:
        """argparse would list every flag above each error, and bury it."""
        self._parser.usage = " ".join(("%(prog)s", *self._operands, "[FLAG...]"))

    def _set_in(self, environment: Mapping[str, str], but: set[str]) -> Iterator[tuple[Flag, str]]:
        for flag in self.flags:
            text = environment.get(flag.variable)
            # Kubernetes sets OSTIARY_PORT=tcp://... in every Pod beside a Service named ostiary.
            if text and flag.name not in but and not text.startswith("tcp://"):
                yield flag, text

    def _is_switch_with_value(self, word: str) -> bool:
        """Go programs take `--flag=false`, and argparse does not."""
        spelling, equals, _ = word.partition("=")
        return bool(equals) and spelling in self._by_spelling and self._by_spelling[spelling].is_switch

    def _typed_flags(self, words: Sequence[str]) -> list[TypedFlag]:
        """Unknown flags and missing values are left for argparse to report."""
        found: list[TypedFlag] = []
        rest = iter(words)
        for word in rest:
            if word == "--":
                break
            if word.startswith("-") and word != "-":
                found += self._flags_in(word, rest)
            elif found:
                found[-1].followers.append(word)
        return found

    def _flags_in(self, word: str, rest: Iterator[str]) -> Iterator[TypedFlag]:
        """Read `--flag`, `--flag=value`, `-f`, `-fvalue`, or several short flags as in `-tp`."""
        spelling = word.partition("=")[0] if word.startswith("--") else word[:2]
        flag, attached = self._by_spelling.get(spelling), word[len(spelling) :]
        if flag is None:
            return
        if not flag.is_switch:
            yield TypedFlag(flag, spelling, attached.removeprefix("=") if attached else next(rest, ""), [])
            return
        is_on = _truth(attached[1:], spelling) if attached.startswith("=") else True
        is_negation = spelling == f"--no-{flag.name[2:]}"
        yield TypedFlag(flag, spelling, is_on != is_negation, [])
        if attached and not attached.startswith("="):
            yield from self._flags_in(f"-{attached}", rest)


def overridden(typed: Sequence[TypedFlag]) -> Iterator[str]:
    """Say which flags that take one value were given another."""
    latest: dict[str, str | bool] = {}
    for each in typed:
        if not each.flag.is_repeatable and latest.get(each.flag.name, each.value) != each.value:
            yield f"{each.flag.name} takes one value, and is given two"
        latest[each.flag.name] = each.value


def _truth(text: str, source: str) -> bool:
    if text.lower() not in (*_TRUE, *_FALSE):
        raise UsageError(f'{source} is "{text}"; use true or false')
    return text.lower() in _TRUE
