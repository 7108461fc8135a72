"""Reads YAML and JSON text into Documents, within limits."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from ostiary.documents.depth import MAX_DEPTH, is_too_deep
from ostiary.documents.document import Document
from ostiary.documents.yaml_scalars import number_as_key, plain_value
from ostiary.model.errors import InputError, Origin
from ostiary.model.values import Json, JsonObject, describe_type

MAX_ALIASED_VALUES = 100_000
MAX_ALIASED_CHARACTERS = 16_000_000

Warn = Callable[[InputError], None]

_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LONGEST_PATH = 1000  # Each field's path is kept whole, so those under a longer one get no line of their own.
_TOO_DEEP = f"values are nested over {MAX_DEPTH} deep; flatten them"
_NOT_JSON = "holds half of a surrogate pair, or a number that is not finite; remove it"
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", _TAG + "str", _TAG + "timestamp"}
_VALUE_TAGS = {_TAG + name for name in ("int", "float", "bool", "null", "merge")}
# YAML would fold the first three in a JSON string, and read the last, between two values, as text.
_MISREAD_AS_YAML = "\x85\u2028\u2029\ufeff"
# kubectl takes \' between double quotes and libyaml does not, so this stands for that backslash while parsing.
_HIDDEN_BACKSLASH = "\ufdd0"
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_ESCAPE = re.compile(r"\\(.)")


def parse_documents(
    text: str, file: str = "", *, locate: bool = True, on_duplicate: Warn | None = None, first_line: int = 1
) -> list[Document]:
    """Parse every document that is not empty.

    `locate` keeps each field's line. A repeated key is an error, unless `on_duplicate` takes it;
    then the last value counts. `first_line` is where the text starts in its file.
    """
    if file.lower().endswith(".json") and text.lstrip().startswith(("//", "/*")):
        raise InputError("JSON has no comments; remove this one, or write YAML", Origin(file, 1))
    may_be_json = text.lstrip().startswith(("{", "["))
    json_first = may_be_json and any(each in text for each in _MISREAD_AS_YAML)
    if json_first and (documents := _json_stream(text, file, on_duplicate)):
        return documents
    try:
        return list(_Reader(text, Origin(file, first_line), locate, on_duplicate).documents())
    except yaml.YAMLError as error:
        if may_be_json and (documents := _json_stream(text, file, on_duplicate)):
            return documents
        raise _syntax_error(error, text, Origin(file, first_line)) from None


def parse_value(text: str) -> Json:
    """Parse text that holds one value, such as a patch embedded in a policy."""
    documents = parse_documents(text, locate=False, on_duplicate=lambda _: None)
    return documents[0].body if documents else None


class _Reader:
    """Builds values from the parser's events; libyaml's own composer has no depth limit.

    Its errors quote no value, since one may be a Secret's and errors are logged.
    """

    def __init__(self, text: str, start: Origin, locate: bool, on_duplicate: Warn | None) -> None:
        self._hides_backslashes = "\\'" in text and _HIDDEN_BACKSLASH not in text
        if self._hides_backslashes:
            text = _ESCAPE.sub(lambda found: f"{_HIDDEN_BACKSLASH}'" if found[1] == "'" else found[0], text)
        self._next = _Parser(text).get_event
        self._file, self._first_line = start.file, start.line
        self._locate = locate
        self._on_duplicate = on_duplicate
        self._lines: dict[str, int] = {}
        self._anchors: dict[str, Json] = {}
        self._aliased = self._aliased_characters = 0

    def documents(self) -> Iterator[Document]:
        while (event := self._next()) is not None:
            if type(event) is yaml.DocumentStartEvent:
                self._lines, self._anchors = {}, {}
                self._aliased = self._aliased_characters = 0
                first = self._next()
                body = self._value(first, "", 0)
                if body is not None:
                    yield Document(body, self._file, first.start_mark.line + self._first_line, self._lines)

    def _value(self, event: Any, path: str, depth: int) -> Json:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = self._scalar(event)
        elif kind is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise self._error(
                    event, "this alias has no anchor before it; put a value that starts with * in quotes"
                )
            return self._expand(self._anchors[event.anchor], event, depth)
        elif depth >= MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(path, depth + 1)
        else:
            value = self._sequence(path, depth + 1)
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Json:
        if self._hides_backslashes:
            event.value = event.value.replace(_HIDDEN_BACKSLASH, "" if event.style == '"' else "\\")
        if event.tag in _VALUE_TAGS or (event.tag is None and not event.style):
            try:
                return plain_value(event.value)
            except ValueError as error:
                raise self._error(event, str(error)) from None
        if event.tag == _TAG + "binary":
            try:
                return base64.b64decode(event.value.replace("\n", ""), validate=True).decode(errors="replace")
            except ValueError:
                raise self._error(event, "what follows !!binary is not base64; remove the tag") from None
        # Left unquoted, `!latest` and `!has(a) || b` would lose their first word without a sound.
        if (
            event.tag is not None
            and event.tag not in _TEXT_TAGS
            and (not event.value or not event.tag[1:].isalnum())
        ):
            raise self._error(event, "YAML reads what follows ! as a tag; put the whole value in quotes")
        return event.value

    def _sequence(self, path: str, depth: int) -> list[Json]:
        items: list[Json] = []
        inner = path
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            if self._locate and len(path) < _LONGEST_PATH:
                inner = f"{path}[{len(items)}]"
                self._lines[inner] = event.start_mark.line + self._first_line
            items.append(self._value(event, inner, depth))
        return items

    def _mapping(self, path: str, depth: int) -> JsonObject:
        fields: JsonObject = {}
        merged: set[str] = set()
        inner = path
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key = self._key(event, depth)
            if key == "<<" and _is_merge_key(event):
                # Against the YAML specification, kubectl lets a merge override the keys before it.
                inherited = self._merged(event, path, depth)
                fields |= inherited
                merged.update(inherited)
                continue
            if key in merged:
                merged.remove(key)
            elif key in fields:
                _report_duplicate(
                    key, Origin(self._file, event.start_mark.line + self._first_line), self._on_duplicate
                )
            if self._locate and len(path) < _LONGEST_PATH:
                inner = f"{path}.{key}" if path else key
                self._lines[inner] = event.start_mark.line + self._first_line
            fields[key] = self._value(self._next(), inner, depth)
        return fields

    def _key(self, event: Any, depth: int) -> str:
        key = self._value(event, "", depth)
        if isinstance(key, str):
            return key
        if isinstance(key, dict):
            raise self._error(event, "a key is an object; put a value that starts with {{ in quotes")
        if key is None or isinstance(key, list):
            raise self._error(event, f"a key is {describe_type(key)}; put it in quotes")
        is_number = type(event) is yaml.ScalarEvent and not isinstance(key, bool)
        return number_as_key(event.value) if is_number else json.dumps(key)

    def _merged(self, event: Any, path: str, depth: int) -> JsonObject:
        value = self._value(self._next(), path, depth)
        merged: JsonObject = {}
        for source in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._error(event, f"<< merges objects, not {describe_type(source)}")
            merged |= source
        return merged

    def _expand(self, value: Json, event: Any, depth: int) -> Json:
        self._aliased += 1
        if self._aliased > MAX_ALIASED_VALUES:
            raise self._error(event, f"aliases expand to over {MAX_ALIASED_VALUES:,} values; use fewer")
        if isinstance(value, str | dict):
            self._aliased_characters += len(value) if isinstance(value, str) else sum(map(len, value))
            if self._aliased_characters > MAX_ALIASED_CHARACTERS:
                raise self._error(
                    event, f"aliases expand to over {MAX_ALIASED_CHARACTERS:,} characters; use fewer"
                )
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._error(event, _TOO_DEEP)
        if isinstance(value, list):
            return [self._expand(item, event, depth + 1) for item in value]
        return {key: self._expand(item, event, depth + 1) for key, item in value.items()}

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(problem, Origin(self._file, event.start_mark.line + self._first_line))


def _is_merge_key(event: Any) -> bool:
    if type(event) is not yaml.ScalarEvent:
        return False
    return not event.style if event.tag is None else event.tag in ("!", _TAG + "merge")


def _report_duplicate(key: str, origin: Origin, on_duplicate: Warn | None) -> None:
    error = InputError(f'the key "{key}" appears twice; remove or rename one', origin)
    if on_duplicate is None:
        raise error
    on_duplicate(error)


def _json_stream(text: str, file: str, on_duplicate: Warn | None) -> list[Document]:
    """Read the JSON that is not YAML: values one after another, and escaped surrogate pairs."""

    def as_object(pairs: list[tuple[str, Json]]) -> JsonObject:
        fields: JsonObject = {}
        for key, value in pairs:
            if key in fields:
                _report_duplicate(key, Origin(file), on_duplicate)
            fields[key] = value
        return fields

    def as_number(digits: str) -> Json:
        number = plain_value(digits)
        return float(digits) if isinstance(number, str) else number

    decoder = json.JSONDecoder(object_pairs_hook=as_object, parse_int=as_number, parse_float=as_number)
    documents = []
    end = 0
    try:
        while start := _NEXT_VALUE.search(text, end):
            body, end = decoder.raw_decode(text, start.start())
            if is_too_deep(body):
                raise InputError(_TOO_DEEP, Origin(file))
            try:
                json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
            except ValueError:
                raise InputError(_NOT_JSON, Origin(file)) from None
            documents.append(Document(body, file))
    except (ValueError, RecursionError):
        return []
    return documents


def _syntax_error(error: yaml.YAMLError, text: str, start: Origin) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        return InputError(f"not YAML or JSON: {str(error).splitlines()[0]}", Origin(start.file))
    number = error.problem_mark.line
    lines = text.splitlines()
    line = "".join(lines[number : number + 1])
    problem = f"not valid YAML: {error.problem}"
    if "\t" in line[: len(line) - len(line.lstrip())]:
        problem = "this line is indented with a tab; YAML needs spaces"
    elif line.startswith("```"):
        problem = "this line is a Markdown fence; remove it"
    elif _NO_BREAK_SPACE in line or _NO_BREAK_SPACE in "".join(lines[max(number - 1, 0) : number]):
        problem += "; this line or the one before has a no-break space, as from a web page; retype it"
    elif "{{" in line:
        problem += "; put a value that holds {{ }} in quotes, or render the template first"
    elif ": !" in line or "- !" in line:
        problem += "; put a value that starts with ! in quotes"
    elif error.context and error.context_mark and error.context_mark.line != number:
        problem += f", {error.context} from line {error.context_mark.line + start.line}"
    return InputError(problem, Origin(start.file, number + start.line))
