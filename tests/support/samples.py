"""Small policies and objects for the tests of the offline commands."""


def thing(api_version, kind, name, namespace=None, labels=None, **rest):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {k: v for k, v in metadata.items() if v},
        **rest,
    }


def pod(name, namespace=None, **labels):
    return thing(
        "v1", "Pod", name, namespace, labels, spec={"containers": [{"name": "app", "image": "nginx:1"}]}
    )


def rule(name, kinds=("Pod",), **rest):
    return {"name": name, "match": {"any": [{"resources": {"kinds": list(kinds)}}]}, **rest}


def classic(name, *rules, **spec):
    return thing("kyverno.io/v1", "ClusterPolicy", name, spec={"rules": list(rules), **spec})


def cel_policy(kind, name, resources=("pods",), group="", **spec):
    named = {
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": list(resources),
    }
    return thing(
        "policies.kyverno.io/v1", kind, name, spec={"matchConstraints": {"resourceRules": [named]}, **spec}
    )


def validating(name, expression, **options):
    return cel_policy(
        "ValidatingPolicy", name, validations=[{"expression": expression, "message": "no"}], **options
    )


def classic_exception(name, policy, rules, **resources):
    spec = {
        "exceptions": [{"policyName": policy, "ruleNames": rules}],
        "match": {"any": [{"resources": resources}]},
    }
    return thing("kyverno.io/v2", "PolicyException", name, "default", spec=spec)


def side_file(kind, **fields):
    return {"apiVersion": "cli.kyverno.io/v1alpha1", "kind": kind, **fields}


NEEDS_TEAM = classic(
    "needs-team",
    rule("team", validate={"message": "needs a team", "pattern": {"metadata": {"labels": {"team": "?*"}}}}),
)
ADDS_TEAM = classic(
    "adds-team", rule("add", mutate={"patchStrategicMerge": {"metadata": {"labels": {"+(team)": "x"}}}})
)
MAKES_QUOTA = classic(
    "makes-quota",
    rule(
        "quota",
        ["Namespace"],
        generate={
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "name": "quota",
            "namespace": "{{request.object.metadata.name}}",
            "data": {"spec": {"hard": {"pods": "5"}}},
        },
    ),
)
