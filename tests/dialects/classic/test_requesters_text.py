"""What a requester writes is never read as a template or as an expression. What the author writes still is."""

import pytest

from tests.support.cel_policies import pod, resource, run
from tests.support.classic_policies import classic, mutated

NOTE = "request.object.spec.note"
SECRET = {"name": "secret", "variable": {"value": "hunter2"}}
TABLE = {"name": "table", "variable": {"value": {"a": {"b": "found"}}}}
TEXTS = [
    pytest.param("{{ secret }}", id="a context value"),
    pytest.param("{{ $labels.instance }} is down", id="another program's template"),
    pytest.param("{{ {{ 'secret' }} }}", id="nested"),
    pytest.param("{{- secret }}", id="shallow"),
    pytest.param(r"\{{ secret }} \$(./name)", id="escapes"),
    pytest.param("$(./../../../../context/0/variable/value)", id="a reference"),
    pytest.param("' || secret || '\\", id="quotes"),
    pytest.param('"` || secret || `"', id="backticks"),
]


def variable(name, **fields):
    return {"name": name, "variable": fields}


def copying(template, *context):
    return {
        "context": [SECRET, TABLE, *context],
        "mutate": {"patchStrategicMerge": {"spec": {"copy": template}}},
    }


def copy_of(rule, note, *others):
    return mutated(rule, pod(note=note), *others)["spec"]["copy"]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(copying(f"={{{{ {NOTE} }}}}"), id="joined"),
        pytest.param(copying("={{ note }}", variable("note", jmesPath=NOTE)), id="by a variable"),
        pytest.param(copying("{{ note }}", variable("note", value=f"={{{{ {NOTE} }}}}")), id="by its value"),
        pytest.param(
            copying("={{ note }}", variable("note", value=f"\\{{{{ {NOTE} }}}}")),
            id="by the author's template",
        ),
        pytest.param(copying(f"={{{{ `0` == `{{{{ `0` }}}}` && '{{{{ {NOTE} }}}}' }}}}"), id="in quotes"),
        pytest.param(copying(f'={{{{ `"{{{{ {NOTE} }}}}"` }}}}'), id="in a literal's string"),
        pytest.param(copying(f"={{{{ `{{{{ [{NOTE}] }}}}`[0] }}}}"), id="in a literal's list"),
        pytest.param(
            {
                "context": [SECRET],
                "mutate": {"patchesJson6902": f"[{{op: add, path: /spec/copy, value: '={{{{ {NOTE} }}}}'}}]"},
            },
            id="in a JSON patch",
        ),
    ],
)
def test_a_requesters_value_is_copied_as_it_is(rule, text):
    assert copy_of(rule, text) == f"={text}"


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("{{ table.{{ NOTE }} }}", "x || secret"),
        ("{{ {{ NOTE }} }}", "secret"),
        ("{{ {{ NOTE }} }}", "@"),
        ("{{ to_string({{ NOTE }}) }}", "secret"),
        ("{{ `{{ NOTE }}` }}", "null` || secret || `1"),
        ("{{ request.object.spec.containers[{{ NOTE }}] }}", "9] || secret || a[0"),
    ],
)
def test_a_requesters_value_cannot_become_syntax(template, text):
    evaluation = run("mutate", [classic(copying(template.replace("NOTE", NOTE)))], pod(note=text))
    (result,) = evaluation.results
    assert result.status == "error"
    assert "hunter2" not in result.message + str(evaluation.object)


@pytest.mark.parametrize(
    ("template", "text", "value"),
    [
        ("{{ table.{{ NOTE }}.b }}", "a", "found"),
        ("{{ table.{{ NOTE }} }}", "a.b", "found"),
        ("{{ {{ NOTE }} }}", "request.object.kind", "Pod"),
        ("{{ request.object.spec.containers[{{ NOTE }}].name }}", "-1", "app"),
        ("{{ add(`{{ NOTE }}`, `1`) }}", "2", 3),
    ],
)
def test_a_requesters_value_may_choose_a_key(template, text, value):
    assert copy_of(copying(template.replace("NOTE", NOTE)), text) == value


def test_the_authors_variables_may_hold_templates_and_expressions():
    context = variable("greeting", value=r"hi \{{ secret }}"), variable("query", value="table.a | b")
    rule = copying("{{ greeting }}, {{- greeting }}, {{ {{ query }} }}", *context)
    assert copy_of(rule, "") == "hi hunter2, hi {{ secret }}, found"


def test_a_copy_of_the_authors_template_is_still_text():
    greeting = variable("greeting", value=r"\{{ secret }}")
    assert copy_of(copying(f"{{{{ greeting }}}} {{{{ {NOTE} }}}}", greeting), "{{ secret }}") == (
        "hunter2 {{ secret }}"
    )


@pytest.mark.parametrize(
    ("namespace", "copy"),
    [
        pytest.param("shop", "=hunter2", id="one that the author names"),
        pytest.param("{{ request.namespace }}", "={{ secret }}", id="one that the request chooses"),
    ],
)
def test_a_config_map_holds_templates_only_if_the_author_names_it(namespace, copy):
    entry = {"name": "map", "configMap": {"name": "it", "namespace": namespace}}
    stored = resource("ConfigMap", data={"text": "{{ secret }}"})
    assert copy_of(copying("={{ map.data.text }}", entry), "", stored) == copy
