"""The ways in which loading and evaluating fail."""

from msgspec import Struct

BEFORE_SITE = ", in `"  # between an error's own words and the expression that gave it


class Origin(Struct, frozen=True):
    """Where something was written."""

    file: str = ""
    line: int = 0
    subject: str = ""  # "Policy shop/quota"
    path: str = ""  # "spec.rules[0].name"

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.file and self.line else self.file
        return ": ".join(part for part in (place, self.subject, self.path) if part)


class OstiaryError(Exception):
    """A failure that the user can mend. The command line prints it with no traceback."""


class UsageError(Exception):
    """Flags or settings that do not fit together. The command line exits with 2."""


class InputError(OstiaryError):
    """A file or a policy that cannot be used."""

    def __init__(self, problem: str, origin: Origin | None = None) -> None:
        self.problem = problem
        self.origin = origin or Origin()
        place = str(self.origin)
        separator = ":\n  " if self.origin.path else ": "
        super().__init__(place + separator + problem.replace("\n", "\n  ") if place else problem)


class MissingInput(InputError):
    """A file, a folder or a URL that cannot be read, or that holds nothing of what it was named for."""


class BrokenPolicy(InputError):
    """A policy or an exception that cannot be parsed or compiled."""


class SourceError(OstiaryError):
    """An expression that does not compile, shown with a caret under the place."""

    def __init__(self, problem: str, source: str = "", offset: int = 0) -> None:
        self.problem = problem
        self.source = source
        self.offset = min(offset, len(source.rstrip()))
        super().__init__(f"{problem}\n{_caret(source, self.offset)}" if source.strip() else problem)


class EvalError(Exception):
    """An expression failed on this input. CEL's `||` and `&&` may absorb it.

    Its arguments are the parts of its text, so a part that is costly to word costs nothing until it is shown.
    """

    def __str__(self) -> str:
        return "".join(map(str, self.args))

    def detached(self) -> "EvalError":
        """A copy with no traceback, to keep or to raise again.

        An error that its own frames can reach is a cycle, which holds the whole request until a collection.
        """
        return type(self).__new__(type(self), *self.args)


class BudgetExceeded(BaseException):
    """A rule cost too much. Not an Exception, so that no operator absorbs it."""

    def __str__(self) -> str:
        return super().__str__() or "operation cancelled: actual cost limit exceeded"


def _caret(source: str, offset: int, reach: int = 60) -> str:
    start = source.rfind("\n", 0, offset) + 1
    line = source[start:].partition("\n")[0].replace("\t", " ")
    column = offset - start
    first = max(0, column - reach)
    return f"| {line[first : column + reach]}\n| {' ' * (column - first)}^"


def first_error(error: BaseException) -> BaseException:
    """The first of the errors with which a group of tasks ended."""
    return first_error(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
