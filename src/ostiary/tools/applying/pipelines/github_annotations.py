"""Problems as GitHub's workflow commands, which it shows beside the lines of a pull request."""

from ostiary.model.result import Status
from ostiary.tools.applying.pipelines.mentions import PROBLEMS, Mention
from ostiary.tools.sarif import checkout_path

_IN_MESSAGES = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_MESSAGE = str.maketrans(_IN_MESSAGES)
_PROPERTY = str.maketrans(_IN_MESSAGES | {":": "%3A", ",": "%2C"})


class GithubAnnotations:
    """Each is one line, so that no text of an object can start a command of its own."""

    statuses = PROBLEMS

    def add(self, mention: Mention) -> None:
        known = {
            "file": mention.file and checkout_path(mention.file),
            "line": mention.line,
            "title": mention.check,
        }
        properties = ",".join(
            f"{key}={str(value).translate(_PROPERTY)}" for key, value in known.items() if value
        )
        level = "warning" if mention.status is Status.WARN else "error"
        print(f"::{level} {properties}::{mention.text.translate(_MESSAGE)}")

    def print(self) -> None:
        """Each was printed as it came."""
