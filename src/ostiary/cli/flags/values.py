"""What all commands' flags share: the environment, durations and counts."""

import argparse
from collections.abc import Callable, Mapping

from ostiary.cli.flags.typed import FALSE, TRUE, typed_flags
from ostiary.model.duration import SECOND, parse_duration


class UsageError(Exception):
    """A wrong call that argparse cannot see by itself. The command exits with 2."""


def apply_environment(
    parser: argparse.ArgumentParser, words: list[str], environment: Mapping[str, str]
) -> list[str]:
    """Add each flag that the words leave out and `OSTIARY_<FLAG>` sets. A repeatable one splits on commas.

    A switch may also be written as Go programs take it: `--flag=true`, `--flag=false`.
    """
    given = {flag.spelling for flag in typed_flags(parser, words)}
    added = []
    for action in parser._actions:
        flag = next((option for option in action.option_strings if option.startswith("--")), "--help")
        variable = "OSTIARY_" + flag[2:].upper().replace("-", "_")
        value = environment.get(variable)
        if not value or flag == "--help" or given.intersection(action.option_strings):
            continue
        # Kubernetes sets OSTIARY_PORT=tcp://... in every Pod beside a Service named ostiary.
        if value.startswith("tcp://"):
            continue
        if action.nargs == 0:
            added += _switched(action, flag, value, variable)
        else:
            values = value.split(",") if isinstance(action, argparse._AppendAction) else [value]
            added += [f"{flag}={item}" for item in values]
    for word in words:
        flag, equals, value = word.partition("=")
        switch = parser._option_string_actions.get(flag)
        added += _switched(switch, flag, value, flag) if equals and switch and switch.nargs == 0 else [word]
    return added


def _switched(action: argparse.Action, flag: str, value: str, source: str) -> list[str]:
    if value.lower() in TRUE:
        return [flag]
    if value.lower() not in FALSE:
        raise UsageError(f'{source} is "{value}"; use true or false')
    return [f"--no-{flag[2:]}"] if isinstance(action, argparse.BooleanOptionalAction) else []


def seconds(text: str) -> float:
    """An argparse type for a duration such as `18ms` or `1m30s`."""
    nanoseconds = parse_duration(text)
    if nanoseconds is None or nanoseconds < 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a duration; write it like 18ms, 60s or 5m')
    return nanoseconds / SECOND


def at_least(least: int) -> Callable[[str], int]:
    """An argparse type for a count."""

    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f'"{text}" is not a whole number of at least {least}')
        return int(text)

    return convert
