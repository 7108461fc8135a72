"""The flag that says where PolicyExceptions count."""

from ostiary.cli.flags.parser import AddFlag


def add_exception_namespace_flag(add: AddFlag, default: str) -> None:
    add(
        "--exception-namespace",
        action="append",
        metavar="PATTERN",
        help=f"where PolicyExceptions count; repeatable, and * is a wildcard (default: {default})",
    )
