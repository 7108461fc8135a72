"""For a command that is only a group of others, such as `jp`."""

from argparse import ArgumentTypeError
from collections.abc import Mapping

from ostiary.cli.flags.parser import FlagParser


def add_subcommands(parser: FlagParser, jobs: Mapping[str, str], refused: Mapping[str, str] = {}) -> None:
    """List them in the help. A known one is run before this parser is asked, so it only ever complains."""

    def named(word: str) -> str:
        if word in refused:
            raise ArgumentTypeError(refused[word])
        return word

    listing = "\n".join(f"{name:<14}{job}" for name, job in jobs.items())
    parser.group("commands", listing)(
        "subcommand", type=named, choices=jobs, metavar="COMMAND", help="one of these"
    )
