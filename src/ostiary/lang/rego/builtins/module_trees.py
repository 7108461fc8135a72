"""`rego.parse_module`: a module of Rego v1, as the JSON of OPA's syntax tree.

Our own tree keeps only what evaluation needs, so the module's tokens supply the rest.
"""

import base64
import re
from itertools import count

from ostiary.lang.rego import tree
from ostiary.lang.rego.builtins.registry import Table
from ostiary.lang.rego.parser import parse
from ostiary.lang.rego.tokens import tokenize
from ostiary.lang.rego.values import rank
from ostiary.lang.scope import Context
from ostiary.model.errors import SourceError
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import Json, JsonObject

_COST_PER_CHARACTER = 10
_SCALARS = {str: "string", bool: "boolean", int: "number", float: "number"}
_TRUE = {"type": "boolean", "value": True}
_ORDER = ("null", "boolean", "number", "string", "var", "ref", "array", "object", "set")
_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")


def _typed(kind: str, value: Json) -> JsonObject:
    return {"type": kind, "value": value}


def _path(names: tuple[str, ...]) -> list[JsonObject]:
    return [_typed("string" if at else "var", name) for at, name in enumerate(names)]


def _place(term: JsonObject) -> Json:
    """OPA sorts the members of a set, and the keys of an object."""
    kind, value = term["type"], term["value"]
    inner = tuple(map(_place, value)) if kind in ("ref", "array", "set") else rank(value)
    return (_ORDER.index(kind) if kind in _ORDER else len(_ORDER), kind, inner)


class _ModuleWriter:
    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, tokenize(text)
        self._index = {token.at: at for at, token in enumerate(self._tokens)}
        self._numbers = count()
        self._wildcards: dict[int, str] = {}  # by offset

    def module(self, file: str) -> JsonObject:
        source = parse(self._text)
        for token in self._tokens:
            if token.text == "_":
                self._wildcards[token.at] = f"${next(self._numbers)}"
        parts = {
            "package": {"path": _path(("data", *source.package))},
            "imports": self._imports(),
            "rules": list(map(self._rule, source.definitions)),
            "comments": self._comments(file),
        }
        return {key: value for key, value in parts.items() if value}

    def _imports(self) -> list[JsonObject]:
        imports = []
        for at, token in enumerate(self._tokens):
            if token.text == "import" and token.spaced:
                end = at + 2
                while not self._tokens[end].spaced and self._tokens[end].text not in ("", ";"):
                    end += 1
                names = tuple(
                    each.value or each.text for each in self._tokens[at + 1 : end] if each.kind != "mark"
                )
                alias = {"alias": self._tokens[end + 1].text} if self._tokens[end].text == "as" else {}
                imports.append({"path": _typed("ref", _path(names))} | alias)
        return imports

    def _comments(self, file: str) -> list[JsonObject]:
        comments, end, row, counted = [], 0, 1, 0
        for token in self._tokens:
            for found in re.compile(r"#([^\r\n]*)").finditer(self._text, end, token.at):
                row, counted = row + self._text.count("\n", counted, found.start()), found.start()
                place = {"file": file, "row": row, "col": counted - self._text.rfind("\n", 0, counted)}
                comments.append({"Text": base64.b64encode(found[1].encode()).decode(), "Location": place})
            end = token.at + len(token.text)
        return comments

    def _words_of_rule(self, rule: tree.Definition) -> list[list[str]]:
        """For each branch, the words of its head that stand in no bracket."""
        branches: list[list[str]] = [[]]
        depth, previous = 0, ""
        for token in self._tokens[self._index[rule.at] :]:
            if depth == 0 and token.text == "else":
                branches.append([])
            elif depth == 0 and token.starts_line and branches[-1] and previous not in ("if", ":=", "="):
                break
            elif depth == 0 and "if" not in branches[-1]:
                branches[-1].append(token.text)
            depth += (token.text in _OPENERS) - (token.text in _CLOSERS)
            previous = token.text
        return branches + [[]] * len(rule.branches)

    def _rule(self, rule: tree.Definition) -> JsonObject:
        words = self._words_of_rule(rule)
        if any(branch.body and "if" not in head for branch, head in zip(rule.branches, words, strict=False)):
            raise ValueError  # It is v0.
        head: JsonObject = {"ref": [*_path(rule.path), *map(self._term, rule.keys)]}
        if len(head["ref"]) == 1 or (len(head["ref"]) == 2 and not rule.is_set and rule.parameters is None):
            head["name"] = rule.path[0]
            if len(head["ref"]) == 2:
                head["key"] = head["ref"][1]
        if rule.parameters:
            head["args"] = list(map(self._term, rule.parameters))
        written: JsonObject = {}
        for branch, own in reversed(list(zip(rule.branches, words, strict=False))):
            value = {"key" if rule.is_set else "value": self._term(branch.value)}
            assigns = {"assign": True} if ":=" in own or ":=" in words[0] else {}
            body = self._body(branch.body) or [{"index": 0, "terms": _TRUE}]
            written = {"head": head | value | assigns, "body": body} | ({"else": written} if written else {})
        return written | ({"default": True} if rule.is_default else {})

    def _body(self, body: tree.Body) -> list[JsonObject]:
        return [{"index": at} | self._literal(each) for at, each in enumerate(body)]

    def _literal(self, literal: tree.Literal) -> JsonObject:
        replaced = [
            {"target": self._term(old), "value": self._term(new)} for old, new in literal.replacements
        ]
        extras = {"negated": literal.negated, "with": replaced}
        return {"terms": self._terms(literal)} | {key: value for key, value in extras.items() if value}

    def _terms(self, literal: tree.Literal) -> Json:
        match node := literal.expression:
            case tree.Unify(at, left, right, declares):
                if self._text.startswith("not", at) and isinstance(left, tree.Comprehension):
                    raise LookupFailed("rego.parse_module cannot show a module with future.keywords.not")
                return self._call(("assign" if declares else "eq",), (left, right))
            case tree.Declare(_, names):
                return {"symbols": list(map(self._term, names))}
            case tree.Iterate(_, key, value, domain):
                parts = (key, value, domain) if key else (value, domain)
                return {"symbols": [_typed("call", self._call(("internal", f"member_{len(parts)}"), parts))]}
            case tree.Every(_, key, value, domain, body):
                named = {"key": key and self._term(key), "value": self._term(value)}
                return named | {"domain": self._term(domain), "body": self._body(body)}
        term = self._term(node)
        return term["value"] if term["type"] == "call" else term

    def _call(self, name: tuple[str, ...], arguments: tuple[tree.Term, ...]) -> list[JsonObject]:
        return [_typed("ref", _path(name)), *map(self._term, arguments)]

    def _term(self, term: tree.Term) -> JsonObject:
        match term:
            case tree.Scalar(_, value):
                return _typed("null", {}) if value is None else _typed(_SCALARS[type(value)], value)
            case tree.Var(at, name):
                if name in ("input", "data"):
                    return _typed("ref", _path((name,)))
                return _typed("var", self._wildcards.get(at, name))
            case tree.Ref(_, head, path):
                first = self._term(head)
                return _typed(
                    "ref", [*(first["value"] if first["type"] == "ref" else [first]), *map(self._term, path)]
                )
            case tree.Array(_, items):
                return _typed("array", list(map(self._term, items)))
            case tree.Set(_, items):
                members = {_place(each): each for each in map(self._term, items)}
                return _typed("set", [members[key] for key in sorted(members)])
            case tree.Object(_, pairs):
                entries = {_place(key := self._term(pair[0])): [key, self._term(pair[1])] for pair in pairs}
                return _typed("object", [entries[place] for place in sorted(entries)])
            case tree.Call(at, ("internal", "template_string"), (tree.Array(_, parts),)):
                shown = [self._template_part(each) for each in parts if getattr(each, "value", None) != ""]
                return _typed(
                    "templatestring", {"multi_line": self._text[at + 1] == "`", "parts": shown or None}
                )
            case tree.Call(_, name, arguments):
                return _typed("call", self._call(name, arguments))
        heads = dict(
            zip(
                ("key", "value") if term.kind == "object" else ("term",),
                map(self._term, term.head),
                strict=True,
            )
        )
        return _typed(f"{term.kind}comprehension", heads | {"body": self._body(term.body)})

    def _template_part(self, part: tree.Term) -> JsonObject:
        if not isinstance(part, tree.Comprehension):
            return self._term(part)
        (line,) = part.body
        assert isinstance(line.expression, tree.Unify)
        if isinstance(line.expression.right, tree.Scalar):
            return self._term(line.expression.right)
        return self._body((tree.Literal(line.at, line.expression.right, False, line.replacements),))[0]


def _parse_module(context: Context, file: str, text: str) -> Json:
    context.charge(_COST_PER_CHARACTER * len(text))
    try:
        return _ModuleWriter(text).module(file)
    except SourceError:
        raise ValueError from None


FUNCTIONS: Table = {"rego.parse_module": _parse_module}
