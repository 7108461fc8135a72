from itertools import permutations

import pytest

from ostiary.dialects.compiler import compile_documents
from ostiary.documents.document import Document
from ostiary.engine.evaluation import mutate
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from tests.dialects.gatekeeper.test_constraints import config

APP, SIDE = (
    {"name": "app", "image": "team/app:1", "args": ["-v"]},
    {"name": "side", "image": "a.example/side@sha256:0"},
)
POD = {
    "apiVersion": "v1",
    "kind": "Pod",
    "metadata": {"name": "web", "namespace": "shop", "labels": {"tier": "a"}},
    "spec": {"containers": [APP, SIDE]},
}


def mutator(kind, location, name="m", **parameters):
    spec = {"location": location, "parameters": parameters}
    if kind != "AssignMetadata":
        spec["applyTo"] = [{"groups": [""], "versions": ["v1"], "kinds": ["Pod"]}]
    return Document(
        {"apiVersion": "mutations.gatekeeper.sh/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}
    )


def assign(location, value, *tests, name="m"):
    path_tests = [{"subPath": path, "condition": condition} for path, condition in tests]
    return mutator("Assign", location, name, assign={"value": value}, pathTests=path_tests)


def mutated(*mutators, objects=()):
    evaluation = mutate(
        Snapshot(compile_documents(mutators).policies), Context(request_for(POD), FileFacts(objects))
    )
    assert "error" not in {result.status for result in evaluation.finish()}
    return evaluation.object


EACH = "spec.containers[name: *]"


@pytest.mark.parametrize(
    ("change", "containers"),
    [
        pytest.param(
            assign(f"{EACH}.a.b", 1), [APP | {"a": {"b": 1}}, SIDE | {"a": {"b": 1}}], id="every item"
        ),
        pytest.param(
            assign("spec.containers[name: 'new'].x", 1), [APP, SIDE, {"name": "new", "x": 1}], id="a new item"
        ),
        pytest.param(
            assign("spec.containers[name: side]", {"name": "side"}),
            [APP, {"name": "side"}],
            id="a whole item",
        ),
        pytest.param(
            assign(f"{EACH}.args", [], (f"{EACH}.args", "MustNotExist")),
            [APP, SIDE | {"args": []}],
            id="a default",
        ),
        pytest.param(
            assign("spec.containers[name: new].x", 1, ("spec.containers[name: new]", "MustExist")),
            [APP, SIDE],
            id="must exist",
        ),
        pytest.param(
            mutator("ModifySet", f"{EACH}.args", values={"fromList": ["-v", "-q"]}),
            [APP | {"args": ["-v", "-q"]}, SIDE | {"args": ["-v", "-q"]}],
            id="merge",
        ),
        pytest.param(
            mutator("ModifySet", f"{EACH}.args", operation="prune", values={"fromList": ["-v"]}),
            [APP | {"args": []}, SIDE],
            id="prune",
        ),
        pytest.param(
            mutator("AssignImage", f"{EACH}.image", assignDomain="m.example:5000"),
            [APP | {"image": "m.example:5000/team/app:1"}, SIDE | {"image": "m.example:5000/side@sha256:0"}],
            id="a domain",
        ),
        pytest.param(
            mutator("AssignImage", f"{EACH}.image", assignPath="x/y", assignTag=":2"),
            [APP | {"image": "x/y:2"}, SIDE | {"image": "a.example/x/y:2"}],
            id="a path and a tag",
        ),
    ],
)
def test_containers(change, containers):
    assert mutated(change)["spec"] == {"containers": containers}


def test_a_glob_over_a_missing_list_leaves_nothing_behind():
    assert mutated(assign("spec.extra.initContainers[name: *].x", 1)) == POD


def test_metadata_is_added_but_never_overwritten():
    found = mutated(
        mutator("AssignMetadata", "metadata.labels.tier", assign={"value": "b"}),
        mutator(
            "AssignMetadata",
            'metadata.annotations."a.example/ns"',
            "n",
            assign={"fromMetadata": {"field": "namespace"}},
        ),
    )
    assert found["metadata"] == POD["metadata"] | {"annotations": {"a.example/ns": "shop"}}


def test_an_earlier_mutator_reaches_what_a_later_one_adds_and_the_last_word_is_the_later_ones():
    found = mutated(
        assign(f"{EACH}.x", 1, name="a"),
        assign("spec.containers[name: new].x", 2, name="b"),
        assign("spec.containers[name: late].y", 3, name="c"),
    )
    assert found["spec"]["containers"][2:] == [{"name": "new", "x": 2}, {"name": "late", "y": 3, "x": 1}]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (assign("metadata.name", "a"), "cannot change metadata"),
        (assign(f"{EACH}.name", "a"), "cannot change the key"),
        (assign(EACH, {}), r"cannot end in \*"),
        (assign("spec.containers[0].x", 1), "cannot be read from"),
        (assign("spec.a", 1, ("spec.b", "MustExist")), "must be the start of the location"),
        (
            mutator("AssignMetadata", "metadata.labels.a", assign={"externalData": {"provider": "p"}}),
            "must be Username",
        ),
        (mutator("AssignMetadata", "spec.a", assign={"value": "a"}), "must be metadata.labels"),
        (mutator("AssignImage", "spec.a", assignTag="2"), "starts with :"),
        (mutator("AssignImage", "spec.a", assignPath="a.example/x"), "with no host or tag"),
    ],
)
def test_a_mutator_that_cannot_work_is_refused(change, problem):
    with pytest.raises(InputError, match=problem):
        compile_documents([change])


@pytest.mark.parametrize(
    ("change", "field"),
    [
        pytest.param(assign("spec.a", 1, name="m" * 64), "metadata.name", id="a long name"),
        pytest.param(assign("spec.a", None), "spec.parameters.assign", id="null"),
        pytest.param(assign("spec.1a", 1), "spec.location", id="a field that starts with a digit"),
        pytest.param(assign("spec.a[name: 1st].b", 1), "spec.location", id="a key that does"),
        pytest.param(assign("spec.größe", 1), "spec.location", id="an unquoted letter beyond ASCII"),
        *(
            pytest.param(assign("spec.a.b", 1, *tests), "pathTests[1].condition", id=f"{tests[0][1]} first")
            for tests in permutations([("spec.a", "MustNotExist"), ("spec.a.b", "MustExist")])
        ),
        *(
            pytest.param(mutator("AssignImage", "spec.a", **{key: text}), key, id=text)
            for key, text in [
                ("assignDomain", "registry:5000"),
                ("assignDomain", "a.example:port"),
                ("assignDomain", "a b.example"),
                ("assignPath", "Team/App"),
                ("assignPath", "team//app"),
                ("assignTag", f":1@sha256:{'0' * 64}"),
            ]
        ),
    ],
)
def test_what_gatekeeper_refuses_is_refused_by_its_field(change, field):
    with pytest.raises(InputError) as refusal:
        compile_documents([change])
    assert refusal.value.origin.path.endswith(field)


@pytest.mark.parametrize(
    "operations", [["DELETE"], ["CREATE", "CONNECT"], ["*", "CREATE"], ["UPDATE", "UPDATE"]]
)
def test_operations_that_gatekeeper_refuses_are_refused(operations):
    change = assign("spec.hostname", "a")
    change.body["spec"]["applyTo"][0]["operations"] = operations
    with pytest.raises(InputError, match=r"spec\.applyTo\[0\]\.operations"):
        compile_documents([change])


def test_a_wildcard_in_apply_to_matches_nothing_and_says_so():
    change = assign("spec.hostname", "a")
    change.body["spec"]["applyTo"][0]["versions"] = ["*"]
    assert mutated(change) == POD
    (warning,) = compile_documents([change]).policies[0].warnings
    assert warning.startswith("spec.applyTo[0].versions[0] matches nothing")


@pytest.mark.parametrize(("process", "exempt"), [("mutation-webhook", True), ("audit", False)])
def test_an_object_in_a_file_is_exempt_as_at_the_webhook(process, exempt):
    exempting = config(match=[{"excludedNamespaces": ["shop"], "processes": [process]}])
    assert (mutated(assign("spec.hostname", "a"), objects=[exempting]) == POD) is exempt


def test_a_string_in_place_of_the_list_of_namespaces_exempts_none():
    mistyped = config(match=[{"excludedNamespaces": "kube-*", "processes": ["*"]}])
    assert mutated(assign("spec.hostname", "a"), objects=[mistyped])["spec"]["hostname"] == "a"
