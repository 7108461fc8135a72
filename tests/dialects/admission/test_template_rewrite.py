import pytest

from ostiary.dialects.admission.template_rewrite import rewrite_expression, rewrite_expressions
from ostiary.model.pod_controllers import JOB_TEMPLATE, TEMPLATE


@pytest.mark.parametrize(
    ("written", "rewritten"),
    [
        ("object.spec.x", "object.spec.template.spec.x"),
        ("has(oldObject.metadata.labels)", "has(oldObject.spec.template.metadata.labels)"),
        ("request.object.spec", "request.object.spec.template.spec"),
        ("object.?spec.?x", "object.?spec.?template.?spec.?x"),
        ('object["metadata"]["labels"]', "object['spec'].template.metadata[\"labels\"]"),
        ("object[?'spec']", "object[?'spec'].?template.?spec"),
        ("(object . spec).x  // object.spec", "(object . spec.template.spec).x  // object.spec"),
        ("'é🙂' + dyn(object).spec.x", "'é🙂' + dyn(object).spec.template.spec.x"),
        ("(a ? oldObject : object).spec", "(a ? oldObject : object).spec.template.spec"),
        ("cel.bind(p, object, p.spec)", "cel.bind(p, object, p.spec.template.spec)"),
        ("object.spec.l.all(object, object.spec)", "object.spec.template.spec.l.all(object, object.spec)"),
        ("l.all(object, .object.spec)", "l.all(object, .object.spec.template.spec)"),
        ("l.map(x, object.spec, x)", "l.map(x, object.spec.template.spec, x)"),
        (
            "Object{spec: Object.spec{a: 1}}",
            "Object{spec: Object.spec{template: Object.spec.template{spec: Object.spec.template.spec{a: 1}}}}",
        ),
        (
            "JSONPatch{path: '/spec/' + i, value: '/spec'}",
            "JSONPatch{path: '/spec/template/spec/' + i, value: '/spec'}",
        ),
        ("JSONPatch{from: a ? b : c}", "JSONPatch{from: '/spec/template' + (a ? b : c)}"),
        ("JSONPatch{path: (a + b)}", "JSONPatch{path: '/spec/template' + ((a + b))}"),
        ("JSONPatch{path: (a) + (b)}", "JSONPatch{path: '/spec/template' + ((a) + (b))}"),
        ("JSONPatch{path: object.spec}", "JSONPatch{path: '/spec/template' + (object.spec.template.spec)}"),
        ("JSONPatch{?path: a.?b}", "JSONPatch{?path: (a.?b).optMap(path, '/spec/template' + path)}"),
    ],
)
def test_what_means_the_pod_comes_to_mean_the_template(written, rewritten):
    assert rewrite_expression(written, TEMPLATE) == rewritten


@pytest.mark.parametrize(
    "written",
    [
        "object.metadata.namespace + object.metadata.name",
        "object.?metadata.?namespace",
        "object['metadata']['namespace']",
        "'object.spec' + \"Object{}\"",
        "namespaceObject.metadata.labels",
        "variables.object.spec",
        "object.specification",
        "l.exists(i, object, object.spec)",
        "cel.bind(object, params, object.spec)",
        "l.all(request, request.object.spec)",
    ],
)
def test_what_only_looks_like_the_pod_is_left_alone(written):
    assert rewrite_expression(written, TEMPLATE) == written


def test_a_variable_that_is_the_pod_is_followed_and_other_text_is_kept():
    def spec(path):
        return {
            "variables": [{"name": "pod", "expression": "object"}],
            "validations": [{"expression": f"variables.pod.{path}.x", "message": "object.spec.x"}],
            "objectSelector": {"matchLabels": {"expression": "not CEL!"}},
        }

    assert rewrite_expressions(spec("spec"), JOB_TEMPLATE) == spec("spec.jobTemplate.spec.template.spec")
