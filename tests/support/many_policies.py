"""Small policies and exceptions of both of Kyverno's APIs, for sets of thousands."""

CEL_API, EXCEPTIONS_HOME = "policies.kyverno.io/v1", "ostiary"


def _document(api, kind, name, namespace, spec):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, "spec": spec}


def pod(namespace, name="web", **labels):
    body = _document("v1", "Pod", name, namespace, {"containers": [{"name": "web", "image": "web:1"}]})
    body["metadata"]["labels"] = labels
    return body


def cel_policy(name, label, namespace=""):
    """Denies Pods with this label."""
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["pods"],
    }
    expression = f"!has(object.metadata.labels) || !('{label}' in object.metadata.labels)"
    spec = {
        "matchConstraints": {"resourceRules": [rule]},
        "validationActions": ["Deny"],
        "validations": [{"expression": expression, "message": f"the label {label} is forbidden"}],
    }
    return _document(CEL_API, "Namespaced" * bool(namespace) + "ValidatingPolicy", name, namespace, spec)


def classic_policy(name, label, namespace=""):
    """Denies Pods with this label."""
    validate = {
        "failureAction": "Enforce",
        "message": f"the label {label} is forbidden",
        "pattern": {"metadata": {"=(labels)": {f"X({label})": "null"}}},
    }
    rule = {"name": "forbid", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "validate": validate}
    return _document(
        "kyverno.io/v1", "Policy" if namespace else "ClusterPolicy", name, namespace, {"rules": [rule]}
    )


def cel_exception(name, policy, condition, kind="ValidatingPolicy"):
    spec = {
        "policyRefs": [{"name": policy, "kind": kind}],
        "matchConditions": [{"name": "covered", "expression": condition}],
    }
    return _document(CEL_API, "PolicyException", name, EXCEPTIONS_HOME, spec)


def classic_exception(name, policy, **resources):
    spec = {
        "exceptions": [{"policyName": policy, "ruleNames": ["forbid"]}],
        "match": {"any": [{"resources": {"kinds": ["Pod"], **resources}}]},
    }
    return _document("kyverno.io/v2", "PolicyException", name, EXCEPTIONS_HOME, spec)
