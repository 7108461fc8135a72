"""A cursor for reading a document strictly: every complaint names the file, the line and the field."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from ostiary.documents.document import Document
from ostiary.model.errors import InputError, Origin, SourceError
from ostiary.model.values import Json, JsonObject, describe_type


def suggest(word: str, known: Iterable[str]) -> str:
    """Return `; did you mean "x"?` for the nearest known word, or nothing."""
    found = nearest(word, known)
    return found and f'; did you mean "{found}"?'


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word that is most like this one, if any is like it."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in known}
    found = get_close_matches(word.lower(), by_lower, n=1, cutoff=0.7)
    return by_lower[found[0]] if found else ""


class Field:
    """A place in a document. A missing field and a null one are both absent, and false."""

    __slots__ = ("document", "path", "value")

    def __init__(self, document: Document, path: str, value: Json) -> None:
        self.document = document
        self.path = path
        self.value = value

    @classmethod
    def root(cls, document: Document) -> "Field":
        return cls(document, "", document.body)

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Field":
        return Field(self.document, f"{self.path}.{key}" if self.path else key, self.mapping().get(key))

    def __iter__(self) -> Iterator["Field"]:
        """Yield a list's items; none when absent."""
        for index, item in enumerate(self._typed(list, "a list", [])):
            yield Field(self.document, f"{self.path}[{index}]", item)

    @property
    def origin(self) -> Origin:
        return self.document.origin(self.path)

    def holding(self, value: Json) -> "Field":
        """The same place, with another value."""
        return Field(self.document, self.path, value)

    def error(self, problem: str) -> InputError:
        return InputError(problem, self.origin)

    @contextmanager
    def compiling(self) -> Iterator[None]:
        """Attribute an expression's compile error to this field."""
        try:
            yield
        except SourceError as error:
            raise self.error(str(error)) from None

    def required(self) -> "Field":
        if self.value is None or self.value in ("", [], {}):
            raise self.error("is required; add it")
        return self

    def only(self, *known: str) -> "Field":
        """Refuse any key that is not known, so that none is ignored."""
        for key in self.mapping():
            if key not in known:
                hint = suggest(key, known) or f"; the fields here are {', '.join(sorted(known))}"
                raise self[key].error(f'unknown field "{key}"{hint}')
        return self

    def one_of(self, keys: Collection[str]) -> str:
        """The only one of some keys that is given."""
        given = [key for key in keys if self[key]]
        if len(given) != 1:
            raise self.error(f"needs exactly one of {', '.join(keys)}")
        return given[0]

    def mapping(self) -> JsonObject:
        value: JsonObject = self._typed(dict, "an object", {})
        return value

    def text(self, default: str = "") -> str:
        return str(self._typed(str, "a string", default))

    def flag(self, default: bool = False) -> bool:
        return bool(self._typed(bool, "true or false", default))

    def integer(self, default: int = 0) -> int:
        return int(self._typed(int, "a whole number", default))

    def texts(self) -> tuple[str, ...]:
        return tuple(item.text() for item in self)

    def text_map(self) -> dict[str, str]:
        return {key: self[key].text() for key in self.mapping()}

    def choice(self, choices: Collection[str], default: str = "") -> str:
        if not self.text():
            return default
        if self.value not in choices:
            raise self.error(
                f'"{self.value}" is not one of {", ".join(choices)}{suggest(self.value, choices)}'
            )
        return self.text()

    def _typed(self, kind: type, wanted: str, default: Json) -> Json:
        if self.value is None:
            return default
        if type(self.value) is not kind:
            hint = "; put it in quotes" if kind is str and isinstance(self.value, int | float) else ""
            raise self.error(f"must be {wanted}, not {describe_type(self.value)}{hint}")
        return self.value
