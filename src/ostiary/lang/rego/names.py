"""Resolves a rule's names. Rules and imports become paths under `data` or `input`, and each declared
variable gets a name of its own, so that nothing later has to know about shadowing."""

from collections.abc import Collection
from itertools import count

from msgspec.structs import replace

from ostiary.lang.rego import tree
from ostiary.lang.rego.tree import Body, Branch, Definition, Literal, Source, Term, Var
from ostiary.model.errors import SourceError

ROOTS = ("input", "data")


def written_name(variable: str) -> str:
    return variable.partition("#")[0]


def resolve(definition: Definition, source: Source, rule_names: Collection[str]) -> Definition:
    """`rule_names` are those of the whole package, which other modules may share."""
    known = {name: ("data", *source.package, name) for name in rule_names} | source.imports
    return _Resolver(source.text, known).definition(definition)


class _Resolver:
    def __init__(self, text: str, known: dict[str, tuple[str, ...]]) -> None:
        self._text = text
        self._known = known
        self._scopes: list[dict[str, str]] = [{}]
        self._numbers = count()

    def definition(self, definition: Definition) -> Definition:
        parameters = definition.parameters
        if parameters is not None:
            self._declare(tree.Array(definition.at, parameters))
            parameters = self._terms(parameters)
        keys, branches = definition.keys, []
        for branch in definition.branches:
            body, (value, *rest) = self._closure((), branch.body, (branch.value, *definition.keys))
            branches.append(Branch(value, body))
            keys = tuple(rest)
        return replace(definition, parameters=parameters, keys=keys, branches=tuple(branches))

    def _closure(
        self, declared: tuple[Term, ...], body: Body, head: tuple[Term, ...]
    ) -> tuple[Body, tuple[Term, ...]]:
        self._scopes.append({})
        for pattern in declared:
            self._declare(pattern)
        resolved = tuple(map(self._literal, body)), self._terms(head)
        self._scopes.pop()
        return resolved

    def _declare(self, pattern: Term) -> None:
        names: dict[str, str] = {}
        for variable in pattern_variables(pattern):
            if variable.name in self._scopes[-1]:
                problem = f"var {variable.name} is assigned above; use another name, or == to compare"
                raise SourceError(problem, self._text, variable.at)
            if variable.name != "_":
                names[variable.name] = f"{variable.name}#{next(self._numbers)}"
        self._scopes[-1] |= names

    def _literal(self, literal: Literal) -> Literal:
        replacements = tuple(
            (self._term(target), self._term(value)) for target, value in literal.replacements
        )
        return Literal(literal.at, self._expression(literal), literal.negated, replacements)

    def _expression(self, literal: Literal) -> Term | tree.Unify | tree.Declare | tree.Iterate | tree.Every:
        match node := literal.expression:
            case tree.Call(at, ("eq" | "assign" as name,), (left, right)) if name not in self._known:
                return self._expression(
                    replace(literal, expression=tree.Unify(at, left, right, name != "eq"))
                )
            case tree.Unify(at, left, right, declares):
                right = self._term(right)
                if declares:
                    if literal.negated or not isinstance(left, Var | tree.Array | tree.Object):
                        raise SourceError(
                            "only a variable or a pattern can be assigned; use ==", self._text, at
                        )
                    self._declare(left)
                return tree.Unify(at, self._term(left), right, declares)
            case tree.Declare(at, names):
                self._declare(tree.Array(at, names))
                return tree.Declare(at, ())
            case tree.Iterate(at, key, value, domain):
                domain = self._term(domain)
                self._declare(tree.Array(at, (key, value) if key else (value,)))
                return tree.Iterate(at, self._term(key) if key else None, self._term(value), domain)
            case tree.Every(at, key, value, domain, body):
                domain = self._term(domain)
                declared: tuple[Term, ...] = (key, value) if key else (value,)
                body, declared = self._closure(declared, body, declared)
                return tree.Every(at, declared[0] if key else None, declared[-1], domain, body)
        return self._term(node)

    def _terms(self, terms: tuple[Term, ...]) -> tuple[Term, ...]:
        return tuple(map(self._term, terms))

    def _term(self, term: Term) -> Term:
        match term:
            case Var():
                return self._variable(term)
            case tree.Ref(at, head, path):
                head, path = self._term(head), self._terms(path)
                return (
                    tree.Ref(at, head.head, head.path + path)
                    if isinstance(head, tree.Ref)
                    else tree.Ref(at, head, path)
                )
            case tree.Array() | tree.Set():
                return replace(term, items=self._terms(term.items))
            case tree.Object(at, pairs):
                return tree.Object(at, tuple((self._term(key), self._term(value)) for key, value in pairs))
            case tree.Call(at, name, arguments):
                is_operator = not self._text.startswith(name[0], at) or name[0] == "internal"
                start = name[:1] if is_operator else self._known.get(name[0], name[:1])
                return tree.Call(at, start + name[1:], self._terms(arguments))
            case tree.Comprehension(at, kind, head, body):
                body, head = self._closure((), body, head)
                return tree.Comprehension(at, kind, head, body)
        return term

    def _variable(self, variable: Var) -> Term:
        at, name = variable.at, variable.name
        if name == "_":
            return Var(at, f"_#{next(self._numbers)}")
        for scope in reversed(self._scopes):
            if name in scope:
                return Var(at, scope[name])
        path = self._known.get(name, (name,) if name in ROOTS else ())
        if not path:
            return variable
        return tree.Ref(at, Var(at, path[0]), tuple(tree.Scalar(at, part) for part in path[1:]))


def pattern_variables(pattern: Term) -> list[Var]:
    """The variables that matching a value against this term can bind."""
    if isinstance(pattern, Var):
        return [pattern]
    if isinstance(pattern, tree.Array):
        return [variable for item in pattern.items for variable in pattern_variables(item)]
    if isinstance(pattern, tree.Object):
        return [variable for _, value in pattern.pairs for variable in pattern_variables(value)]
    return []
