"""Parses a Rego module: its package, imports and rules."""

from msgspec.structs import replace

from ostiary.lang.rego import tree
from ostiary.lang.rego.term_parser import TermParser
from ostiary.lang.rego.tree import Body, Branch, Definition, Source, Term
from ostiary.model.errors import SourceError

_KEYWORDS = ("contains", "every", "if", "in", "not")


def parse(text: str) -> Source:
    """Raises SourceError."""
    return _ModuleParser(text).source()


class _ModuleParser(TermParser):
    def source(self) -> Source:
        self.expect("package")
        package = self._path()
        imports: dict[str, tuple[str, ...]] = {}
        definitions: list[Definition] = []
        while self.token.kind != "end":
            at = self.token.at
            if self.take("import"):
                path = self._path()
                alias = self.name().name if self.take("as") else path[-1]
                if path[0] in ("data", "input"):
                    imports[alias] = path
                elif path[:2] not in (("future", "keywords"), ("rego", "v1")):
                    raise self.error("an import starts with data, input, future.keywords or rego.v1", at)
                elif path[2:] and path[2] not in _KEYWORDS:
                    raise self.error(
                        f"the keyword {path[2]} is not supported, only {', '.join(_KEYWORDS)}", at
                    )
                self.negates_wholly |= path == ("future", "keywords", "not")
            elif not self.take(";"):
                definitions += self._rule()
        return Source(self.text, package, imports, tuple(definitions))

    def _path(self) -> tuple[str, ...]:
        head, steps = self.reference()
        names = tree.leading_names(steps)
        if len(names) != len(steps):
            raise self.error("this path must be made of names", head.at)
        return (head.name, *names)

    def _rule(self) -> list[Definition]:
        is_default = self.take("default")
        head, steps = self.reference()
        if not steps and not self.token.starts_line and self.take("["):  # `violation [x]`
            steps = self.items("]")
        parameters = self.items(")") if not self.token.spaced and self.take("(") else None
        is_set = parameters is None and not self.token.starts_line and self.take("contains")
        value = self.expression() if is_set or self.take(":=", "=") else None
        with_if = self.sees("if")
        body = self._rule_body()
        if value is None and parameters is None and len(steps) == 1 and not with_if:
            is_set, value, steps = True, steps[0], ()  # v0's `p[x] { ... }`
        elif value is None and not body and parameters is None and not steps:
            raise self.unexpected('":=", "if" or "{" after the name of a rule')
        names = tree.leading_names(steps)
        keys = steps[len(names) :]
        if keys and (parameters is not None or is_default):
            raise self.error("the name of a function or a default must be constant", head.at)
        if is_default and (body or value is None):
            raise self.error("a default has a value and no body", head.at)
        first = Branch(value or tree.Scalar(head.at, True), body)
        branches = (first, *self._elses(partial=is_set or bool(keys)))
        definitions = [
            Definition(head.at, (head.name, *names), branches, keys, parameters, is_set, is_default)
        ]
        while body and self.take("{"):  # v0 lets one head have several bodies.
            definitions.append(replace(definitions[0], branches=(Branch(first.value, self.body("}")),)))
        return definitions

    def _elses(self, partial: bool) -> list[Branch]:
        branches = []
        while self.sees("else"):
            at = self.token.at
            if partial:
                raise self.error("`else` cannot follow a rule that builds a set or an object", at)
            self.expect("else")
            value: Term = self.expression() if self.take(":=", "=") else tree.Scalar(at, True)
            branches.append(Branch(value, self._rule_body()))
        return branches

    def _rule_body(self) -> Body:
        with_if = self.take("if")
        start = self.position
        if not self.take("{"):
            return (self.literal(),) if with_if else ()
        try:
            body = self.body("}")
            if not with_if or self.token.starts_line or self.sees("else", "{", ";", ""):
                return body
            raise self.unexpected("a new line")
        except SourceError as as_body:
            if not with_if:
                raise
            self.position = start  # The brace may open a term, as in `if {1, 2} == x`.
            try:
                return (self.literal(),)
            except SourceError:
                raise as_body from None
