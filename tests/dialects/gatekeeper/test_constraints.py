import pytest

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine.evaluation import validate
from ostiary.engine.snapshot import Snapshot
from ostiary.engine.verdict import ReviewedObject, decide
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.request import Request, request_for

ALWAYS = 'violation[{"msg": "no"}] { true }'
ECHO = 'violation[{"msg": sprintf("%v", [input.parameters])}] { true }'


def template(rules=ALWAYS, schema=None, **target):
    target = {"target": "admission.k8s.gatekeeper.sh"} | (target or {"rego": f"package t\n{rules}"})
    crd = {"spec": {"names": {"kind": "Sample"}, "validation": {"openAPIV3Schema": schema}}}
    spec = {"crd": crd, "targets": [target]}
    return {
        "apiVersion": "templates.gatekeeper.sh/v1",
        "kind": "ConstraintTemplate",
        "metadata": {"name": "sample"},
        "spec": spec,
    }


def constraint(**spec):
    return {
        "apiVersion": "constraints.gatekeeper.sh/v1beta1",
        "kind": "Sample",
        "metadata": {"name": "c"},
        "spec": spec,
    }


def thing(kind="Pod", api_version="v1", **metadata):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": "web", "namespace": "shop"} | metadata,
    }


def config(namespace="gatekeeper-system", **spec):
    return thing("Config", "config.gatekeeper.sh/v1alpha1", name="config", namespace=namespace) | {
        "spec": spec
    }


def verdict(*bodies, request=None):
    loaded = compile_documents(map(Document, bodies))
    live = Request((request or request_for(thing())).raw | {"uid": "1"})
    context = Context(live, FileFacts(each.body for each in loaded.objects))
    return decide(
        validate(Snapshot(loaded.policies).for_admission(), context).finish(),
        ReviewedObject("Pod", "shop", "web"),
    )


def test_each_violation_is_a_line_of_a_forbidden_denial():
    found = verdict(template('violation[{"msg": m}] { m := ["b", "a"][_] }'), constraint())
    assert (found.allowed, found.code, found.message) == (False, 403, "[c] a\n[c] b")


def test_the_cel_form_wins_and_is_worded_alike():
    cel = {
        "validations": [
            {"expression": "variables.anyObject.metadata.name != variables.params.x", "message": "cel"}
        ]
    }
    code = [
        {"engine": "Rego", "source": {"rego": f"package t\n{ALWAYS}"}},
        {"engine": "K8sNativeValidation", "source": cel},
    ]
    found = verdict(template(code=code), constraint(parameters={"x": "web"}))
    assert (found.code, found.message) == (403, "[c] cel")


def scoped(action, point):
    return {
        "enforcementAction": "scoped",
        "scopedEnforcementActions": [{"action": action, "enforcementPoints": [{"name": point}]}],
    }


@pytest.mark.parametrize(
    ("spec", "allowed", "warnings"),
    [
        ({"enforcementAction": "warn"}, True, ("[c] no",)),
        ({"enforcementAction": "dryrun"}, True, ()),
        (scoped("deny", "audit.gatekeeper.sh"), True, ()),
        (scoped("deny", "*"), False, ()),
        (scoped("warn", "validation.gatekeeper.sh"), True, ("[c] no",)),
    ],
    ids=str,
)
def test_enforcement_actions(spec, allowed, warnings):
    found = verdict(template(), constraint(**spec))
    assert (found.allowed, found.warnings) == (allowed, warnings)


PODS = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
PROD = {"matchLabels": {"env": "prod"}}


@pytest.mark.parametrize(
    ("match", "about", "matches"),
    [
        pytest.param(PODS, request_for(thing("Service")), False, id="another kind"),
        pytest.param(PODS, request_for(thing(), "DELETE"), False, id="a delete"),
        pytest.param(PODS, request_for(thing(), "UPDATE", subresource="status"), False, id="a status update"),
        pytest.param(
            PODS,
            request_for(thing(), "UPDATE", subresource="ephemeralcontainers"),
            True,
            id="a debug container",
        ),
        pytest.param({"namespaces": ["sh*"]}, request_for(thing()), True, id="a namespace prefix"),
        pytest.param(
            {"namespaces": ["a"]}, request_for(thing("Node")), True, id="namespaces, of a cluster object"
        ),
        pytest.param(
            {"namespaces": ["a"]}, request_for(thing("Namespace")), False, id="a Namespace goes by its name"
        ),
        pytest.param(
            {"excludedNamespaces": ["*"]},
            request_for(thing("Node")),
            True,
            id="a cluster object is not excluded",
        ),
        pytest.param({"excludedNamespaces": ["*op"]}, request_for(thing()), False, id="an excluded suffix"),
        pytest.param({"scope": "Cluster"}, request_for(thing()), False, id="scope"),
        pytest.param(
            {"name": "we*"}, request_for(thing(name="", generateName="web-")), True, id="a generated name"
        ),
        pytest.param({"namespaceSelector": PROD}, request_for(thing()), True, id="namespace labels"),
        pytest.param({"labelSelector": PROD}, request_for(thing()), False, id="labels"),
        pytest.param(
            {"labelSelector": PROD},
            request_for(thing(), "UPDATE", old_object=thing(labels={"env": "prod"})),
            True,
            id="the old object's labels",
        ),
        pytest.param({"source": "Generated"}, request_for(thing()), False, id="only expanded objects"),
    ],
)
def test_match(match, about, matches):
    namespace = thing("Namespace", name="shop", labels={"env": "prod"})
    assert verdict(template(), constraint(match=match), namespace, request=about).allowed is not matches


def test_a_template_may_ask_for_deletes_and_sees_the_old_object():
    rego = 'package t\nviolation[{"msg": input.review.object.metadata.name}] { true }'
    found = verdict(
        template(rego=rego, operations=["DELETE"]), constraint(), request=request_for(thing(), "DELETE")
    )
    assert found.message == "[c] web"


SCHEMA = {
    "type": "object",
    "properties": {
        "mode": {"type": "string", "enum": ["a", "b"], "default": "a"},
        "limits": {
            "type": "array",
            "items": {"properties": {"max": {"type": "integer", "minimum": 1, "default": 5}}},
        },
    },
}


def test_parameters_get_their_defaults():
    assert verdict(template(ECHO, SCHEMA), constraint()).message == "[c] {}"
    assert verdict(template(ECHO, SCHEMA | {"default": {}}), constraint()).message == '[c] {"mode": "a"}'
    found = verdict(template(ECHO, SCHEMA), constraint(parameters={"limits": [{}]}))
    assert found.message == '[c] {"limits": [{"max": 5}], "mode": "a"}'


def test_a_parameter_that_the_schema_lacks_is_warned_of():
    loaded = compile_documents(map(Document, (template(ECHO, SCHEMA), constraint(parameters={"mdoe": "a"}))))
    assert (
        'spec.parameters.mdoe is not in the template\'s schema, so a cluster drops it; did you mean "mode"'
        in loaded.warnings[0]
    )


@pytest.mark.parametrize(
    ("bodies", "problem"),
    [
        (
            (template(ECHO, SCHEMA), constraint(parameters={"mode": "c"})),
            r"parameters.mode:\s+must be one of a, b",
        ),
        ((template(ECHO, SCHEMA), constraint(parameters={"limits": [{"max": 0}]})), "minimum of 1"),
        ((template(ECHO, SCHEMA), constraint(parameters={"limits": "1"})), "must be of type array"),
        (
            (template(ECHO, SCHEMA | {"additionalProperties": False}), constraint(parameters={"x": 1})),
            "not in the template's schema",
        ),
        (
            (template(ECHO, {"properties": {"n": {"multipleOf": 2}}}), constraint(parameters={"n": 3})),
            "multiple",
        ),
        (
            (template(ECHO, {"not": {"properties": {"n": {"enum": [3]}}}}), constraint(parameters={"n": 3})),
            "ruled out",
        ),
        ((constraint(),), "no ConstraintTemplate defines Sample"),
        ((template(), constraint(match={"namespace": ["a"]})), 'did you mean "namespaces"'),
        ((template(), constraint(enforcementAction="block")), "is not one of deny"),
        (
            (template("violation[1] { opa.runtime() }"),),
            r"rego:\s+line 2 of the Rego: the function opa.runtime",
        ),
        (
            (template("violation[1] { data.other.x }"),),
            "data.other.x is neither a rule nor under data.inventory",
        ),
        ((template(rego=f"package t\n{ALWAYS}", libs=["package lib.a\nx {"]),), r"libs\[0\]"),
    ],
)
def test_what_cannot_run_is_refused_by_name(bodies, problem):
    with pytest.raises(InputError, match=problem):
        compile_documents(map(Document, bodies))


@pytest.mark.parametrize(
    "rules", ['violation["text"] { true }', "violation := false", "violation[1] { x }\nx = 1\nx = 2"]
)
def test_a_faulty_result_is_an_error_that_denies(rules):
    assert not verdict(template(rules), constraint()).allowed


NEIGHBOURS = 'violation[{"msg": name}] { data.inventory.namespace[_]["v1"].Service[name] }'
SYNC = {"syncOnly": [{"version": "v1", "kind": "Service"}]}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        pytest.param([], "", id="nothing is synced"),
        pytest.param([config(sync=SYNC)], "[c] a\n[c] b", id="by the Config"),
        pytest.param(
            [thing("SyncSet", "syncset.gatekeeper.sh/v1alpha1") | {"spec": {"gvks": SYNC["syncOnly"]}}],
            "[c] a\n[c] b",
            id="by a SyncSet",
        ),
        pytest.param(
            [config(sync=SYNC, match=[{"excludedNamespaces": ["lab"], "processes": ["sync"]}])],
            "[c] a",
            id="but for a namespace",
        ),
    ],
)
def test_the_inventory_holds_what_is_asked_for(settings, message):
    services = thing("Service", name="a"), thing("Service", name="b", namespace="lab")
    assert verdict(template(NEIGHBOURS), constraint(), *services, *settings).message == message


@pytest.mark.parametrize(
    ("home", "process", "allowed"),
    [("gatekeeper-system", "webhook", True), ("gatekeeper-system", "audit", False), ("shop", "*", False)],
)
def test_only_gatekeepers_own_config_exempts_a_namespace(home, process, allowed):
    exempting = config(home, match=[{"excludedNamespaces": ["shop"], "processes": [process]}])
    assert verdict(template(), constraint(), exempting).allowed is allowed


def test_an_older_template_may_spell_out_the_names_of_its_kind():
    old = template() | {"apiVersion": "templates.gatekeeper.sh/v1beta1"}
    old["spec"]["crd"]["spec"]["names"] |= {
        "listKind": "SampleList",
        "plural": "sample",
        "singular": "sample",
    }
    assert verdict(old, constraint()).message == "[c] no"
    assert "names.listKind has no effect" in compile_documents([Document(old)]).warnings[0]


def test_violations_may_be_an_array():
    assert verdict(template('violation := [{"msg": "no"} | true]'), constraint()).message == "[c] no"


@pytest.mark.parametrize(("kind", "seen"), [("Pod", "shop"), ("Node", "none"), ("Namespace", "none")])
def test_what_is_in_no_namespace_has_none_in_the_review(kind, seen):
    rules = 'violation[{"msg": object.get(input.review, "namespace", "none")}] { true }'
    assert verdict(template(rules), constraint(), request=request_for(thing(kind))).message == f"[c] {seen}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        pytest.param(config(match=[{"excludeNamespaces": ["a"]}]), 'mean "excludedNamespaces"', id="field"),
        pytest.param(config(match=[{"processes": ["webhooks"]}]), 'mean "webhook"', id="process"),
        pytest.param(config(match=[{"excludedNamespaces": "kube-*"}]), "must be a list", id="type"),
        pytest.param(config(sync={"syncOnly": [{"kind": "Pod"}]}), "version:\n  is required", id="version"),
        pytest.param(
            thing("SyncSet", "syncset.gatekeeper.sh/v1alpha1") | {"spec": {"gvk": []}},
            'mean "gvks"',
            id="SyncSet",
        ),
    ],
)
def test_a_mistake_in_the_settings_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        compile_documents([Document(settings)])


def test_a_config_that_gatekeeper_would_not_read_gets_a_warning():
    (warning,) = compile_documents([Document(config("shop"))]).warnings
    assert "only the Config gatekeeper-system/config counts" in warning


@pytest.mark.parametrize(
    "line",
    [
        pytest.param("input.review.namespaceObject.metadata.name", id="a path"),
        pytest.param("input.review._unstable.namespace", id="the older path"),
        pytest.param('input.review["namespace\\u004fbject"]', id="an escape"),
        pytest.param('input.review[concat("", ["namespace", "Object"])]', id="a computed key"),
        pytest.param('object.get(input, ["review", "namespaceObject"], false)', id="by a function"),
        pytest.param('input.review[_].kind == "Namespace"', id="any key"),
    ],
)
def test_the_syntax_tree_decides_whether_the_namespace_is_looked_up(line):
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
    found = verdict(template(f'violation[{{"msg": "seen"}}] {{\n{line}\n}}'), constraint(), namespace)
    assert found.message == "[c] seen"


def test_a_comment_or_a_parameter_does_not_make_it_look_up_the_namespace():
    rego = 'violation[{"msg": "no"}] { not input.parameters.allow_unstable } # needs no namespaceObject'
    loaded = compile_documents(map(Document, (template(rego), constraint())))
    asked = []

    class Watched(FileFacts):
        def answer(self, question):
            asked.append(question.query.resource)
            return super().answer(question)

    (result,) = validate(Snapshot(loaded.policies), Context(request_for(thing()), Watched())).finish()
    assert (result.status, set(asked)) == ("fail", {"Config"})
