"""Parses Go's text templates."""

import ast
import re
from collections.abc import Collection
from typing import NamedTuple, TypeAlias

from ostiary.model.values import Json

_WORD = re.compile(
    r"""\s*+(?:(?P<close>(?<=\s)-\}\}\s*|\}\})
      | (?P<text>"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|'(?:[^'\\\n]|\\.)++')
      | (?P<number>[-+]?\.?[0-9][\w.]*+(?:(?<=[eE])[-+][0-9]+)?)
      | (?P<name>(?:\$\w*+|\w++)(?:\.\w++)*+|(?:\.\w++)++|\.)
      | (?P<mark>:=|[=|,(]|\)(?:\.\w++)*+))""",
    re.VERBOSE,
)
_COMMENT = re.compile(r"/\*.*?\*/(?:\s-\}\}\s*|\}\})", re.DOTALL)
_CONSTANTS = {"true": True, "false": False, "nil": None}


class TemplateOperand(NamedTuple):
    kind: str  # constant, variable (the dot is one), function or pipeline
    value: Json
    fields: tuple[str, ...] = ()


class TemplatePipeline(NamedTuple):
    commands: list[list[TemplateOperand]]
    names: tuple[str, ...] = ()  # the variables that take its value
    declares: bool = False


class TemplateAction(NamedTuple):
    keyword: str  # empty for one that prints or assigns
    pipeline: TemplatePipeline | None = None
    body: "TemplateBody" = ()
    otherwise: "TemplateBody" = ()
    name: str = ""  # of the template that it runs


TemplateBody: TypeAlias = tuple[str | TemplateAction, ...]


def parse_template(text: str, functions: Collection[str]) -> dict[str, TemplateBody]:
    """Each template by its name; the outer one is `template`. Raises ValueError."""
    parser = _TemplateParser(text, functions)
    body, end = parser.body(["$"], in_range=False)
    if end:
        raise ValueError
    return {"template": body} | parser.defined


class _TemplateParser:
    def __init__(self, text: str, functions: Collection[str]) -> None:
        self.defined: dict[str, TemplateBody] = {}
        self._text, self._functions, self._position = text, functions, 0
        self._words: list[tuple[str, str]] = []  # the kinds and texts that are left of an action, last first

    def body(self, variables: list[str], *, in_range: bool) -> tuple[TemplateBody, str]:
        """Up to `end`, `else` or the end of the text, and which of those it was."""
        parts: list[str | TemplateAction] = []
        while self._open_action(parts):
            if end := self._take("end", "else"):
                return tuple(parts), end
            parts += filter(None, [self._action(variables, in_range)])
        return tuple(parts), ""

    def _open_action(self, parts: list[str | TemplateAction]) -> bool:
        while (start := self._text.find("{{", self._position)) >= 0:
            trims = re.fullmatch(r"-\s", self._text[start + 2 : start + 4]) is not None
            before = self._text[self._position : start]
            parts.append(before.rstrip(" \t\r\n") if trims else before)
            self._position = start + (4 if trims else 2)
            if comment := _COMMENT.match(self._text, self._position):
                self._position = comment.end()
                continue
            while (word := _WORD.match(self._text, self._position)) and not word["close"]:
                self._words.append((str(word.lastgroup), word[0].lstrip()))
                self._position = word.end()
            if word is None:
                raise ValueError
            self._position, self._words = word.end(), self._words[::-1]
            return True
        parts.append(self._text[self._position :])
        return False

    def _take(self, *texts: str) -> str:
        return self._words.pop()[1] if self._words and self._words[-1][1] in texts else ""

    def _close(self) -> None:
        if self._words:
            raise ValueError

    def _action(self, variables: list[str], in_range: bool) -> TemplateAction | None:
        if keyword := self._take("if", "with", "range"):
            return self._branching(keyword, [*variables], in_range)
        if keyword := self._take("define", "block", "template"):
            return self._named(keyword, variables)
        keyword = self._take("break", "continue") if in_range else ""
        action = TemplateAction(keyword, None if keyword else self._pipeline(variables))
        self._close()
        return action

    def _branching(self, keyword: str, variables: list[str], in_range: bool) -> TemplateAction:
        pipeline = self._pipeline(variables, most_names=2 if keyword == "range" else 1)
        self._close()
        body, end = self.body(variables, in_range=in_range or keyword == "range")
        otherwise: TemplateBody = ()
        if end == "else" and keyword != "range" and self._take(keyword):
            otherwise, end = (self._branching(keyword, variables, in_range),), "end"
        elif end == "else":
            self._close()
            otherwise, end = self.body(variables, in_range=in_range)
        if end != "end" or self._words:
            raise ValueError
        return TemplateAction(keyword, pipeline, body, otherwise)

    def _named(self, keyword: str, variables: list[str]) -> TemplateAction | None:
        name = self._operand(variables).value
        pipeline = (
            self._pipeline(variables)
            if keyword == "block" or (keyword == "template" and self._words)
            else None
        )
        if self._words or not isinstance(name, str):
            raise ValueError
        if keyword != "template":
            self.defined[name], end = self.body(["$"], in_range=False)
            if end != "end" or self._words:
                raise ValueError
        return None if keyword == "define" else TemplateAction("template", pipeline, name=name)

    def _pipeline(self, variables: list[str], most_names: int = 1) -> TemplatePipeline:
        ahead = [text for _, text in self._words[:-5:-1]]
        count = 2 if ahead[1:2] == [","] else 1
        sign = ahead[2 * count - 1] if len(ahead) >= 2 * count and ahead[0].startswith("$") else ""
        names = tuple(ahead[: 2 * count : 2]) if sign in (":=", "=") and count <= most_names else ()
        del self._words[len(self._words) - 2 * len(names) :]
        commands = [self._command(variables)]
        while self._take("|"):
            commands.append(self._command(variables))
        variables += names
        return TemplatePipeline(commands, names, sign == ":=")

    def _command(self, variables: list[str]) -> list[TemplateOperand]:
        operands = [self._operand(variables)]
        while self._words and self._words[-1][1][0] not in "|)":
            operands.append(self._operand(variables))
        return operands

    def _operand(self, variables: list[str]) -> TemplateOperand:
        kind, text = self._words.pop() if self._words else ("", "")
        if kind in ("text", "number"):
            return TemplateOperand("constant", _literal(text))
        if text in _CONSTANTS:
            return TemplateOperand("constant", _CONSTANTS[text])
        if text == "(":
            inner = self._pipeline(variables)
            closing = self._words.pop()[1] if self._words else ""
            if closing.startswith(")"):
                return TemplateOperand("pipeline", inner, tuple(closing.split(".")[1:]))
        head, *fields = text.split(".")
        if kind == "name" and (not head or head in variables):
            return TemplateOperand("variable", head or ".", tuple(filter(None, fields)))
        if kind == "name" and text in self._functions:
            return TemplateOperand("function", text)
        raise ValueError


def _literal(text: str) -> Json:
    if text[0] == "`":
        return text[1:-1]
    if re.fullmatch(r"[-+]?0[0-7]+", text):
        return int(text, 8)
    try:
        value = ast.literal_eval(text)  # Go's quoted texts and numbers are Python's too.
    except SyntaxError:
        raise ValueError from None
    if isinstance(value, complex):
        raise ValueError
    return ord(value) if text[0] == "'" else value
