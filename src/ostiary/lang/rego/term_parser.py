"""Parses Rego's terms and bodies.

`in`, `every`, `if` and `contains` are keywords only where a name could not stand, so one grammar reads
both v0 and v1.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from ostiary.lang.rego import tree
from ostiary.lang.rego.tokens import RegoToken, tokenize
from ostiary.lang.rego.tree import Body, Literal, Term
from ostiary.model.errors import SourceError

MAX_NESTING = 40

_OPERATORS = (
    {"==": "equal", "!=": "neq", "<": "lt", "<=": "lte", ">": "gt", ">=": "gte"},
    {"|": "or"},
    {"&": "and"},
    {"+": "plus", "-": "minus"},
    {"*": "mul", "/": "div", "%": "rem"},
)
_CONSTANTS = {"true": True, "false": False, "null": None}
_RESERVED = ("as", "default", "else", "import", "not", "package", "some", "with")


class TermParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self._tokens = tokenize(text)
        self.position = 0
        self._depth = 0
        self.negates_wholly = False  # by `import future.keywords.not`
        self._not_comprehensions: set[int] = set()  # remembered, or nested retries would be exponential

    @property
    def token(self) -> RegoToken:
        return self._tokens[self.position]

    def sees(self, *words: str) -> bool:
        return self.token.text in words

    def take(self, *words: str) -> bool:
        found = self.sees(*words)
        self.position += found
        return found

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise self.unexpected(f'"{word}"')

    def unexpected(self, wanted: str) -> SourceError:
        seen = f'"{self.token.text}"' if self.token.text else "the end"
        return self.error(f"expected {wanted}, not {seen}", self.token.at)

    def error(self, problem: str, at: int) -> SourceError:
        return SourceError(problem, self.text, at)

    def name(self) -> tree.Var:
        token = self.token
        if token.kind != "name" or token.text in _RESERVED or token.text in _CONSTANTS:
            raise self.unexpected("a name or a value")
        self.position += 1
        return tree.Var(token.at, token.text)

    def body(self, closer: str) -> Body:
        """Parse literals up to and including the closer."""
        literals = [self.literal()]
        while True:
            separated = self.take(";") or self.token.starts_line
            if self.take(closer):
                return tuple(literals)
            if not separated or self.token.kind == "end":
                raise self.unexpected(f'a new line, ";" or "{closer}"')
            literals.append(self.literal())

    def literal(self) -> Literal:
        at = self.token.at
        negated = self.take("not")
        if negated and self.negates_wholly:
            return self._whole_negation(at)
        expression: tree.Term | tree.Unify | tree.Declare | tree.Iterate | tree.Every
        if not negated and self.take("some"):
            expression = self._some(at)
        elif self.sees("every") and self._peek().kind == "name" and not self._peek().starts_line:
            if negated:
                raise self.error("`not every` is not allowed; put the `every` in a rule, and negate that", at)
            expression = self._every(at)
        else:
            expression = self._statement()
        return Literal(at, expression, negated, self._replacements())

    def expression(self, *, pairs: bool = False, union: bool = True) -> Term:
        """With `pairs`, a comma may start `key, value in`; without `union`, a `|` ends the term."""
        with self._nested():
            left = self._binary(0, union)
            if pairs and self.take(","):
                value = self._binary(0, union)
                self.expect("in")
                left = tree.Call(left.at, ("internal", "member_3"), (left, value, self._binary(0, union)))
            while self._peek().text not in (":=", "=") and self.take("in"):
                left = tree.Call(left.at, ("internal", "member_2"), (left, self._binary(0, union)))
            return left

    def reference(self) -> tuple[tree.Var, tuple[Term, ...]]:
        """Parse `a.b[c]`, stopping before any call."""
        return self.name(), self._steps()

    def items(self, closer: str, first: tuple[Term, ...] = ()) -> tuple[Term, ...]:
        items = list(first)
        while not self.take(closer):
            if items and not self.take(","):
                raise self.unexpected(f'"," or "{closer}"')
            if not (items and self.sees(closer)):
                items.append(self.expression())
        return tuple(items)

    @contextmanager
    def _nested(self) -> Iterator[None]:
        if self._depth >= MAX_NESTING:
            raise self.error(f"terms are nested over {MAX_NESTING} deep; name some of them", self.token.at)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def _replacements(self) -> tuple[tuple[Term, Term], ...]:
        replacements = []
        while self.take("with"):
            target = self._suffixed(self.name())
            self.expect("as")
            replacements.append((target, self.expression()))
        return tuple(replacements)

    def _whole_negation(self, at: int) -> Literal:
        """Holds when a body, or an expression with its arguments, has no solution."""
        with self._nested():
            body = self.body("}") if self.take("{") else (Literal(at, self._statement()),)
        solutions = tree.Comprehension(at, "array", (tree.Scalar(at, True),), body)
        return Literal(at, tree.Unify(at, solutions, tree.Array(at, ())), False, self._replacements())

    def _template(self, at: int) -> Term:
        """Each expression becomes the set of its values, which is empty if it is undefined."""
        parts: list[Term] = []
        while True:
            piece = self.token
            self.position += 1
            parts.append(tree.Scalar(piece.at, piece.value))
            if not piece.text.endswith("{"):
                return tree.Call(at, ("internal", "template_string"), (tree.Array(at, tuple(parts)),))
            value = tree.Var(piece.at, f"#part{piece.at}")
            line = Literal(
                piece.at, tree.Unify(piece.at, value, self.expression()), False, self._replacements()
            )
            parts.append(tree.Comprehension(piece.at, "set", (value,), (line,)))
            self.expect("}")

    def _peek(self) -> RegoToken:
        return self._tokens[min(self.position + 1, len(self._tokens) - 1)]

    def _statement(self) -> Term | tree.Unify:
        left = self.expression(pairs=True)
        declares = self.sees(":=")
        if self.take(":=", "="):
            return tree.Unify(left.at, left, self.expression(pairs=True), declares)
        return left

    def _some(self, at: int) -> tree.Declare | tree.Iterate:
        terms = [self._primary()]
        while self.take(","):
            terms.append(self._primary())
        if len(terms) <= 2 and self.take("in"):
            return tree.Iterate(at, terms[0] if len(terms) == 2 else None, terms[-1], self._binary(0, True))
        names = tuple(term for term in terms if isinstance(term, tree.Var))
        if len(names) != len(terms):
            raise self.error("`some` declares variables, or iterates as in `some x in xs`", at)
        return tree.Declare(at, names)

    def _every(self, at: int) -> tree.Every:
        self.expect("every")
        key, value = None, self.name()
        if self.take(","):
            key, value = value, self.name()
        self.expect("in")
        domain = self._binary(0, True)
        self.expect("{")
        with self._nested():
            return tree.Every(at, key, value, domain, self.body("}"))

    def _binary(self, level: int, union: bool) -> Term:
        if level == len(_OPERATORS):
            return self._primary()
        left = self._binary(level + 1, union)
        while (name := _OPERATORS[level].get(self.token.text)) and (union or name != "or"):
            if name == "minus" and self.token.starts_line and not self._peek().spaced:
                break  # The next line starts with a negative number.
            at = self.token.at
            self.position += 1
            left = tree.Call(at, (name,), (left, self._binary(level + 1, union)))
        return left

    def _primary(self) -> Term:
        token = self.token
        if token.kind in ("number", "string") or token.text in _CONSTANTS:
            self.position += 1
            return tree.Scalar(token.at, _CONSTANTS.get(token.text, token.value))
        if self.sees("-") and self._peek().kind == "number":
            self.position += 2
            return tree.Scalar(token.at, -self._tokens[self.position - 1].value)
        if self.take("-"):
            with self._nested():
                return tree.Call(token.at, ("minus",), (tree.Scalar(token.at, 0), self._primary()))
        if token.kind == "template":
            self.position += 1
            return self._template(token.at)
        if self.take("("):
            inner = self.expression(pairs=True)
            self.expect(")")
            return self._suffixed(inner)
        if self.take("["):
            return self._suffixed(self._array(token.at))
        if self.take("{"):
            return self._suffixed(self._braces(token.at))
        return self._suffixed(self.name())

    def _suffixed(self, term: Term) -> Term:
        while True:
            if steps := self._steps():
                term = tree.Ref(term.at, term, steps)
            if self.token.spaced or not self.take("("):
                return term
            name = tree.constant_path(term)
            if name is None:
                raise self.error("only a name can be called", term.at)
            arguments = self.items(")")
            term = (
                tree.Set(term.at, ())
                if name == ("set",) and not arguments
                else tree.Call(term.at, name, arguments)
            )

    def _steps(self) -> tuple[Term, ...]:
        steps: list[Term] = []
        while not self.token.spaced:
            if self.take("["):
                steps.append(self.expression())
                self.expect("]")
            elif self.take("."):
                if self.token.kind != "name":
                    raise self.unexpected("a field name")
                steps.append(tree.Scalar(self.token.at, self.token.text))
                self.position += 1
            else:
                break
        return tuple(steps)

    def _array(self, at: int) -> Term:
        if self.take("]"):
            return tree.Array(at, ())
        first, body = self._head("]")
        return (
            tree.Comprehension(at, "array", (first,), body)
            if body
            else tree.Array(at, self.items("]", (first,)))
        )

    def _braces(self, at: int) -> Term:
        if self.take("}"):
            return tree.Object(at, ())
        key, body = self._head("}")
        if body:
            return tree.Comprehension(at, "set", (key,), body)
        if not self.take(":"):
            return tree.Set(at, self.items("}", (key,)))
        value, body = self._head("}")
        if body:
            return tree.Comprehension(at, "object", (key, value), body)
        pairs = [(key, value)]
        while self.take(",") and not self.sees("}"):
            key = self.expression()
            self.expect(":")
            pairs.append((key, self.expression()))
        self.expect("}")
        return tree.Object(at, tuple(pairs))

    def _head(self, closer: str) -> tuple[Term, Body]:
        """Parse a collection's first term, and the body after it when the `|` there is not a union."""
        start = self.position
        if start in self._not_comprehensions:
            return self.expression(), ()
        head = self.expression(union=False)
        if not self.take("|"):
            return head, ()
        self._depth += 1
        try:
            return head, self.body(closer)
        except SourceError as as_comprehension:
            self._not_comprehensions.add(start)
            self.position = start
            try:
                union = self.expression()
            except SourceError:
                raise as_comprehension from None
            if not self.sees(",", ":"):
                raise
            return union, ()
        finally:
            self._depth -= 1
