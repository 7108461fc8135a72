"""When the flags for cloning a git repository have an effect."""

import argparse

from ostiary.cli.flags.parser import FlagParser
from ostiary.tools.inputs.remote import is_git_url

_SOURCES = ("paths", "resource", "target_resource", "parameter_resource", "crd_paths", "exception")


def need_git_url(parser: FlagParser, *names: str) -> None:
    parser.no_effect(*names, reason="without the URL of a git repository", when=_clones_nothing)


def _clones_nothing(arguments: argparse.Namespace) -> bool:
    return not any(is_git_url(source) for name in _SOURCES for source in getattr(arguments, name, ()))
