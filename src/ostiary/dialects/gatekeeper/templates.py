"""Reads a ConstraintTemplate, and makes its code into the rule of a constraint."""

from collections.abc import Sequence

from msgspec.structs import replace

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.dialects.admission.expressions import REQUEST_NAMES, read_conditions, read_variables
from ostiary.dialects.admission.validations import fails_closed, read_validations
from ostiary.dialects.gatekeeper.inventory import Inventory
from ostiary.dialects.gatekeeper.matching import read_operations
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.effects import Validate
from ostiary.ir.match import NOTHING
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program, constant
from ostiary.lang.rego.compiler import CompiledRule, compile_rego
from ostiary.lang.rego.values import UNDEFINED, show, sorted_keys, value_of
from ostiary.lang.scope import Scope
from ostiary.model.errors import EvalError, SourceError
from ostiary.model.result import Finding, Status, Wording
from ostiary.model.values import Json, JsonObject, dig

CEL, REGO = "K8sNativeValidation", "Rego"
_TARGET = "admission.k8s.gatekeeper.sh"
_DERIVED_NAMES = ("listKind", "plural", "singular")  # which many older templates spell out
_NAMESPACE_KEYS = frozenset({"namespaceObject", "_unstable"})
_ANY_OBJECT = Program(lambda scope: scope.context.request.subject, reads=frozenset())


class Template:
    """As in Gatekeeper, a template that has both forms runs its CEL."""

    def __init__(self, document: Document) -> None:
        spec = Field.root(document).only("apiVersion", "kind", "metadata", "spec", "status")["spec"]
        crd = spec.required().only("crd", "targets")["crd"].only("spec")["spec"].only("names", "validation")
        kind = crd["names"].only("kind", "shortNames", *_DERIVED_NAMES)["kind"].required().text()
        self.warnings = tuple(
            f"{crd['names'][name].path} has no effect, here or in Gatekeeper: it follows from the kind"
            for name in _DERIVED_NAMES
            if crd["names"][name]
        )
        if document.name != kind.lower():
            raise Field.root(document)["metadata"]["name"].error(
                f'must be the kind in lower case, "{kind.lower()}"'
            )
        self.schema = crd["validation"].only("openAPIV3Schema", "legacySchema")["openAPIV3Schema"]
        self.is_legacy = crd["validation"]["legacySchema"].flag(not document.api_version.endswith("/v1"))
        target, *others = spec["targets"].required()
        if others:
            raise others[0].error("a template has one target; remove this one")
        target.only("target", "rego", "libs", "code", "operations")["target"].required().choice((_TARGET,))
        self.operations = read_operations(target["operations"])
        sources = {REGO: target} if target["rego"].text() else {}
        for item in target["code"]:
            engine = item.only("engine", "source")["engine"].required().choice((CEL, REGO))
            source = item["source"].required()
            sources.setdefault(engine, source.only("rego", "libs", "version") if engine == REGO else source)
        if not sources:
            raise target.error("has no code; add `rego` or `code`")
        self._is_cel = CEL in sources
        self._source = sources[CEL if self._is_cel else REGO]
        self.fail_closed = not self._is_cel or fails_closed(self._source)

    def rule(self, constraint: JsonObject, parameters: Json) -> Rule:
        """A rule that matches nothing yet."""
        return self._cel_rule(constraint, parameters) if self._is_cel else self._rego_rule(parameters)

    def _cel_rule(self, constraint: JsonObject, parameters: Json) -> Rule:
        source = self._source.only(
            "validations", "variables", "matchConditions", "matchCondition", "failurePolicy", "generateVAP"
        )
        given = (
            Binding("params", constant(constraint)),
            Binding("variables.params", constant(parameters)),
            Binding("variables.anyObject", _ANY_OBJECT),
        )
        environment = Environment(REQUEST_NAMES | {binding.name for binding in given}, KUBERNETES)
        variables, environment = read_variables(source["variables"], environment)
        conditions = source["matchConditions"] or source["matchCondition"]
        checks = tuple(map(_without_reason, read_validations(source["validations"].required(), environment)))
        return Rule(
            "",
            NOTHING,
            Validate(checks, stop_at_first_failure=False),
            given + variables,
            read_conditions(conditions, environment, skip_on_error=not self.fail_closed),
        )

    def _rego_rule(self, parameters: Json) -> Rule:
        self._source["version"].choice(("v0", "v1"))
        fields = [self._source["rego"].required(), *self._source["libs"]]
        texts = tuple(field.text() for field in fields)
        try:
            compiled = compile_rego(texts, "violation")
        except SourceError as error:
            field = fields[texts.index(error.source) if error.source in texts else 0]
            line = error.source.count("\n", 0, error.offset) + 1
            raise field.error(f"line {line} of the Rego: {error}") from None
        for path in compiled.data_paths:
            if path[:1] != ("inventory",):
                name = ".".join(("data", *(step or "_" for step in path)))
                raise fields[0].error(
                    f"{name} is neither a rule nor under data.inventory; check the import and libs"
                )
        with_namespace = _reads_the_namespace(compiled)
        bindings = [Binding("input", _input({} if parameters is None else parameters, with_namespace))]
        if compiled.data_paths:
            bindings.append(Binding("data", Program(Inventory(compiled.data_paths).data, reads=frozenset())))
        run = compiled.program.run
        test = replace(compiled.program, run=lambda scope: _or_true(run(scope)))
        check = Check(test, _report_violations, fields[0].origin)
        return Rule("", NOTHING, Validate((check,), stop_at_first_failure=False), tuple(bindings))


def compile_template(unit: Unit) -> Policy:
    """A template enforces nothing itself, but its code must compile."""
    template = Template(unit.document)
    template.rule({}, None)
    idle = Triggers(admission=False, background=False)
    return Policy(
        unit.ref,
        (),
        Wording.CONSTRAINT,
        triggers=idle,
        warnings=template.warnings,
        origin=unit.document.origin(),
    )


def _without_reason(check: Check) -> Check:
    """A constraint's denial is always Forbidden."""
    report = check.report
    return replace(
        check, report=lambda scope, value: [replace(each, reason="") for each in report(scope, value)]
    )


def _reads_the_namespace(compiled: CompiledRule) -> bool:
    """The Namespace costs a lookup, so only Rego that can reach it in the review is given it."""
    for path in compiled.input_paths:
        if path[:1] in ((), (None,), ("review",)):
            if len(path) < 2:  # The review is handed on whole, as to a function.
                if compiled.strings & _NAMESPACE_KEYS:
                    return True
            elif path[1] is None or path[1] in _NAMESPACE_KEYS:
                return True
    return False


def _input(parameters: Json, with_namespace: bool) -> Program:
    def run(scope: Scope) -> JsonObject:
        request = scope.context.request
        review = request.raw if request.object is not None else request.raw | {"object": request.old_object}
        # Gatekeeper leaves out an empty name, and the namespace of what is in none, even of a Namespace.
        if not request.route.namespaced and "namespace" in review:
            review = {key: value for key, value in review.items() if key != "namespace"}
        if review.get("name") == "":
            review = {key: value for key, value in review.items() if key != "name"}
        if with_namespace and (namespace := scope.context.namespace_object()):
            review = review | {"namespaceObject": namespace, "_unstable": {"namespace": namespace}}
        return {"review": review, "parameters": parameters}

    return Program(run, reads=frozenset())


def _or_true(violations: Json) -> Json:
    if violations is not UNDEFINED and not isinstance(violations, dict | list):
        raise EvalError(f'violation must be a set of {{"msg": ...}}, not {show(violations)}')
    return True if violations is UNDEFINED or not violations else violations


def _report_violations(_: Scope, violations: Json) -> Sequence[Finding]:
    findings = []
    for violation in violations if isinstance(violations, list) else map(value_of, sorted_keys(violations)):
        if not isinstance(dig(violation, "msg"), str):
            raise EvalError(f'a violation needs a string under "msg": {show(violation)}')
        findings.append(Finding(Status.FAIL, violation["msg"]))
    return findings
