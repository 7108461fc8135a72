"""Reads a ConstraintTemplate, and makes its code into the rule of a constraint."""

from msgspec.structs import replace

from ostiary.dialects.admission.expressions import REQUEST_NAMES, read_conditions, read_variables
from ostiary.dialects.admission.validations import fails_closed, read_validations
from ostiary.dialects.gatekeeper.matching import read_operations
from ostiary.dialects.units import Unit
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.ir.bindings import Binding
from ostiary.ir.effects import Validate
from ostiary.ir.expressions import Constant
from ostiary.ir.inputs import RegoInput, RequestSubject
from ostiary.ir.match import NOTHING
from ostiary.ir.policy import Policy, Rule, Triggers
from ostiary.ir.replication import SyncedObjects
from ostiary.ir.validations import Violations
from ostiary.lang.cel.environment import KUBERNETES, Environment
from ostiary.lang.precompiled import PRECOMPILED
from ostiary.lang.rego.compiler import CompiledRego, compile_rego
from ostiary.model.errors import SourceError
from ostiary.model.result import Wording
from ostiary.model.values import Json, JsonObject

CEL, REGO = "K8sNativeValidation", "Rego"
_TARGET = "admission.k8s.gatekeeper.sh"
_DERIVED_NAMES = ("listKind", "plural", "singular")  # which many older templates spell out
_NAMESPACE_KEYS = frozenset({"namespaceObject", "_unstable"})


class ConstraintTemplate:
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
            Binding("params", Constant(constraint)),
            Binding("variables.params", Constant(parameters)),
            Binding("variables.anyObject", RequestSubject()),
        )
        environment = Environment(REQUEST_NAMES | {binding.name for binding in given}, KUBERNETES)
        variables, environment = read_variables(source["variables"], environment)
        conditions = source["matchConditions"] or source["matchCondition"]
        validations = read_validations(source["validations"].required(), environment)
        checks = tuple(replace(check, reason="") for check in validations)  # A denial is always Forbidden.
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
        if any("http.send" in text for text in texts):
            _check_send_options(fields[0], compiled)
        with_namespace = _reads_the_namespace(compiled)
        bindings = [Binding("input", RegoInput({} if parameters is None else parameters, with_namespace))]
        if compiled.data_paths:
            bindings.append(Binding("data", SyncedObjects(compiled.data_paths)))
        check = Violations(texts, fields[0].origin)
        PRECOMPILED[check] = compiled.program
        return Rule("", NOTHING, Validate((check,), stop_at_first_failure=False), tuple(bindings))


def compile_template(unit: Unit) -> Policy:
    """A template enforces nothing itself, but its code must compile."""
    template = ConstraintTemplate(unit.document)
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


def _check_send_options(field: Field, compiled: CompiledRego) -> None:
    from ostiary.lang.rego.builtins.outside import REFUSED_OPTIONS

    if refused := sorted(REFUSED_OPTIONS & compiled.strings):
        raise field.error(
            f"http.send cannot take {refused[0]}: it reads no file or variable, and presents no client "
            "certificate; give the CA as tls_ca_cert, and a token in a header"
        )


def _reads_the_namespace(compiled: CompiledRego) -> bool:
    """The Namespace costs a lookup, so only Rego that can reach it in the review is given it."""
    for path in compiled.input_paths:
        if path[:1] in ((), (None,), ("review",)):
            if len(path) < 2:  # The review is handed on whole, as to a function.
                if compiled.strings & _NAMESPACE_KEYS:
                    return True
            elif path[1] is None or path[1] in _NAMESPACE_KEYS:
                return True
    return False
