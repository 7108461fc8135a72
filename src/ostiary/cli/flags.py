"""What all commands' flags share: the environment, and durations."""

import argparse
from collections.abc import Mapping

from ostiary.model.duration import SECOND, parse_duration

_TRUE, _FALSE = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


class UsageError(Exception):
    """A wrong call that argparse cannot see by itself. The command exits with 2."""


def apply_environment(
    parser: argparse.ArgumentParser, words: list[str], environment: Mapping[str, str]
) -> list[str]:
    """Add each flag that the words leave out and `OSTIARY_<FLAG>` sets. A repeatable one splits on commas."""
    given = {word.partition("=")[0] if word.startswith("--") else word[:2] for word in words}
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
        if isinstance(action, argparse._AppendAction):
            added += [f"{flag}={item}" for item in value.split(",")]
        elif action.nargs != 0:
            added.append(f"{flag}={value}")
        elif value.lower() in _TRUE:
            added.append(flag)
        elif value.lower() not in _FALSE:
            raise UsageError(f'{variable} is "{value}"; use true or false')
        elif isinstance(action, argparse.BooleanOptionalAction):
            added.append(f"--no-{flag[2:]}")
    return added + words


def seconds(text: str) -> float:
    """An argparse type for a duration such as `18ms` or `1m30s`."""
    nanoseconds = parse_duration(text)
    if nanoseconds is None or nanoseconds < 0:
        raise argparse.ArgumentTypeError(f'"{text}" is not a duration; write it like 18ms, 60s or 5m')
    return nanoseconds / SECOND
