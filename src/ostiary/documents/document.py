"""One YAML or JSON document, with the lines on which its fields were written."""

from functools import cached_property

from msgspec import Struct

from ostiary.model.errors import Origin
from ostiary.model.values import Json, dig


class Document(Struct, frozen=True, dict=True):
    """An object from a file, or from a cluster, where it has no file and no lines."""

    body: Json
    file: str = ""
    line: int = 0
    lines: dict[str, int] = {}  # by field path
    template: str = ""  # from Helm's `# Source:` comment, in a document that was streamed

    @property
    def api_version(self) -> str:
        return _text(dig(self.body, "apiVersion"))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def kind(self) -> str:
        return _text(dig(self.body, "kind"))

    @property
    def name(self) -> str:
        return _text(dig(self.body, "metadata", "name"))

    @property
    def namespace(self) -> str:
        return _text(dig(self.body, "metadata", "namespace"))

    @property
    def field_lines(self) -> dict[str, int]:
        return self.lines

    def origin(self, path: str = "") -> Origin:
        """Locate a field, or the nearest enclosing one that was written."""
        written, lines = path, self.field_lines if path else {}
        while written and written not in lines:
            written = written[: max(written.rfind("."), written.rfind("["), 0)]
        return Origin(self.file, lines[written] if written else self.line, self._subject, path)

    @cached_property
    def _subject(self) -> str:
        """One string for all of a policy's origins, which are many and are kept."""
        name = f"{self.namespace}/{self.name}" if self.namespace else self.name
        return f"{self.kind} {name}".strip()


def _text(value: Json) -> str:
    return value if isinstance(value, str) else ""
