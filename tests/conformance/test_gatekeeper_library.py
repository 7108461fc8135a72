"""Gatekeeper's library: every case, under each form of its template."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from ostiary.cli.main import main
from ostiary.dialects.compiler import compile_documents
from ostiary.documents.files import read_documents
from ostiary.documents.yaml_writer import dump_yaml
from ostiary.engine.evaluation import mutate, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.lang.scope import Context
from ostiary.model.request import request_for
from tests.support.needs import shared

ENGINES = ("Rego", "K8sNativeValidation")


@pytest.fixture(scope="module")
def library():
    return shared("corpus/gatekeeper-library")


def only(engine, template):
    (target,) = template.body["spec"]["targets"]
    code = [each for each in target.get("code", []) if each["engine"] == engine]
    spec = template.body["spec"] | {"targets": [target | {"code": code}]}
    return replace(template, body=template.body | {"spec": spec})


def with_both_forms(library):
    return [path for path in sorted(library.rglob("template.yaml")) if ENGINES[1] in path.read_text()]


def test_every_case_holds(library, capsys):
    assert main(["test", "--strict", str(library)]) == 0
    assert "178 tests passed and 0 tests failed" in capsys.readouterr().out


def test_every_case_holds_under_rego_alone(library, tmp_path, capsys):
    shutil.copytree(library / "library", tmp_path / "library", copy_function=shutil.copyfile)
    for path in with_both_forms(tmp_path):
        path.write_text(dump_yaml(only("Rego", read_documents([path])[0]).body))
    assert with_both_forms(library)
    assert not with_both_forms(tmp_path)
    assert main(["test", "--strict", str(tmp_path)]) == 0
    assert "178 tests passed and 0 tests failed" in capsys.readouterr().out


def some(**fields):
    return st.fixed_dictionaries({}, optional=fields)


def one_of(*values):
    return st.sampled_from(values)


SHARED_SECURITY = {
    "seLinuxOptions": one_of(
        {"level": "s0:c123,c456", "role": "object_r", "type": "svirt_sandbox_file_t", "user": "system_u"},
        {"level": "s1:c234,c567", "role": "sysadm_r", "type": "svirt_lxc_net_t", "user": "sysadm_u"},
    ),
    "windowsOptions": some(hostProcess=st.booleans()),
    "appArmorProfile": one_of(
        {"type": "RuntimeDefault"},
        {"type": "Unconfined"},
        {"type": "Localhost", "localhostProfile": "custom"},
    ),
}
MOUNT = some(readOnly=st.booleans()).map(lambda each: each | {"name": "v", "mountPath": "/m"})
SECURITY = some(
    privileged=st.booleans(),
    allowPrivilegeEscalation=st.booleans(),
    readOnlyRootFilesystem=st.booleans(),
    procMount=one_of("Default", "Unmasked"),
    **SHARED_SECURITY,
)
CONTAINER = st.fixed_dictionaries(
    {
        "image": one_of("nginx", "safeimages.com/a", "specialprogram"),
        "volumeMounts": st.lists(MOUNT, max_size=1),
    },
    optional={"securityContext": SECURITY},
)
VOLUME = one_of(
    {"emptyDir": {}},
    *({"hostPath": {"path": path}} for path in ("/foo", "/foo/bar", "/bar", "/")),
    *({"flexVolume": {"driver": driver}} for driver in ("example/lvm", "example/other")),
)
SPEC = some(
    initContainers=st.lists(CONTAINER.map(lambda each: each | {"name": "init"}), min_size=1, max_size=1),
    volumes=st.lists(VOLUME.map(lambda each: each | {"name": "v"}), min_size=1, max_size=1),
    securityContext=some(fsGroup=one_of(0, 1, 500, 1000, 2000), **SHARED_SECURITY),
    hostPID=st.booleans(),
    hostIPC=st.booleans(),
    hostUsers=st.booleans(),
)
LABELS = some(owner=one_of("me.agilebank.demo", "Nobody"), pizza=st.just("yes"))


@pytest.fixture(scope="module")
def twins(library):
    """Each constraint on a template that has both forms, compiled under each."""
    return {
        str(constraint.relative_to(library)): [
            Snapshot(
                compile_documents(
                    [only(engine, *read_documents([path])), *read_documents([constraint])]
                ).policies
            )
            for engine in ENGINES
        ]
        for path in with_both_forms(library)
        for constraint in sorted(path.parent.glob("samples/*/constraint*.yaml"))
    }


@settings(max_examples=200)
@given(spec=SPEC, container=CONTAINER, labels=LABELS, operation=one_of("CREATE", "CREATE", "UPDATE"))
def test_the_two_forms_of_a_template_agree_on_generated_pods(twins, spec, container, labels, operation):
    metadata = {"name": "p", "namespace": "default", "labels": labels}
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": spec | {"containers": [container | {"name": "c"}]},
    }
    request = request_for(pod, operation)
    differing = {}
    for name, snapshots in twins.items():
        rego, cel = (
            {str(r.status) for r in validate(each, Context(request, FileFacts())).finish()}
            for each in snapshots
        )
        if rego != cel:
            differing[name] = rego, cel
    assert len(twins) > 10
    assert differing == {}


@pytest.mark.parametrize(
    ("path", "container", "rego", "cel"),
    [
        pytest.param(
            "/fool",
            {"volumeMounts": []},
            "fail",
            "pass",
            id="its CEL takes a prefix by letters, not by segments",
        ),
        pytest.param("/foo", {}, "pass", "error", id="its CEL reads volumeMounts without has()"),
    ],
)
def test_where_the_two_texts_of_host_filesystem_differ_each_is_followed(twins, path, container, rego, cel):
    """The generated Pods keep clear of these two cases."""
    (snapshots,) = [each for name, each in twins.items() if "psp-host-filesystem" in name]
    spec = {"containers": [container | {"name": "c"}], "volumes": [{"name": "v", "hostPath": {"path": path}}]}
    request = request_for({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec})
    assert [validate(each, Context(request, FileFacts())).finish()[0].status for each in snapshots] == [
        rego,
        cel,
    ]


def test_the_sample_mutators_change_a_pod_and_then_leave_it_alone(library):
    mutators = compile_documents(read_documents([library / "mutation"])).policies
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "a"},
        "spec": {"containers": [{"name": "c"}]},
    }
    once = mutate(Snapshot(mutators), Context(request_for(pod), FileFacts()))
    assert "error" not in {result.status for result in once.finish()}
    assert once.object["spec"]["containers"][0]["securityContext"]["readOnlyRootFilesystem"] is True
    twice = mutate(Snapshot(mutators), Context(request_for(once.object), FileFacts()))
    assert {result.status for result in twice.finish()} == {"skip"}
