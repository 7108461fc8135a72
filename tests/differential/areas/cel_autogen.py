"""ValidatingPolicies and MutatingPolicies about Pods, on each kind of controller, with and without exceptions."""

from ostiary.model.pod_controllers import POD_CONTROLLERS
from tests.differential.comparison import Comparison
from tests.differential.perturbing import as_controller
from tests.differential.programs import kyverno_apply, ostiary_apply

API = "policies.kyverno.io/v1"
# Each test, with the row for the forms that Kyverno's autogen, which replaces text, gets wrong.
TESTS = {
    "object.spec.hostNetwork == false": "",
    "object.spec.containers.all(c, c.image.endsWith(':1'))": "",
    "object.spec.?hostPID.orValue(false) == true": "",
    "has(object.spec.hostPID)": "",
    "object.metadata.labels.tier == 'web'": "",
    "object.metadata.?labels[?'tier'].orValue('') == 'db'": "",
    "object.kind == 'Pod'": "",
    "request.operation == 'CREATE'": "",
    "object.metadata.namespace == 'shop'": "autogen-object-namespace",
    "object.metadata.name.endsWith('1')": "autogen-object-namespace",
    "object.?spec.?hostNetwork.orValue(false) == true": "autogen-spelling",
    "object['spec'].hostNetwork == true": "autogen-spelling",
    "'object.spec'.size() == 11": "autogen-spelling",
}
MUTATIONS = {
    "Object{spec: Object.spec{schedulerName: 'packer'}}": "",
    "Object{spec: Object.spec{containers: object.spec.containers.map(c, "
    "Object.spec.containers{name: c.name, imagePullPolicy: 'Always'})}}": "",
    "Object{metadata: Object.metadata{labels: {'seen': 'yes'}}}": "autogen-metadata",
    "Object{spec: Object.spec{priorityClassName: variables.tier}}": "autogen-variables",
    "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: 'packer'}]": "autogen-json-patch",
}


def compare(rng, long):
    objects = [_object(rng, number) for number in range(24 if long else 8)]
    yield from _validations(rng, objects, 60 if long else 8)
    for expression in MUTATIONS if long else rng.sample(list(MUTATIONS), 2):
        yield from _mutation(expression, objects)


def _object(rng, number):
    spec = {
        "hostNetwork": rng.random() < 0.5,
        "containers": [{"name": "a", "image": f"a:{rng.randint(1, 2)}"}],
    }
    metadata = {
        "name": f"object-{number}",
        "namespace": rng.choice(["shop", "lab"]),
        "labels": {"tier": rng.choice(["web", "db"])},
    }
    pod = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": spec | rng.choice([{}, {"hostPID": True}]),
    }
    controller = [None, *POD_CONTROLLERS][number % (len(POD_CONTROLLERS) + 1)]
    return as_controller(pod, controller) if controller else pod


def _policy(kind, name, **spec):
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE"],
        "resources": ["pods"],
    }
    spec["matchConstraints"] = {"resourceRules": [rule]}
    return {"apiVersion": API, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _validations(rng, objects, count):
    policies, exceptions, rows = {}, [], {}
    for name in (f"policy-{number}" for number in range(count)):
        test, condition = rng.choice(list(TESTS)), rng.choice([each for each in TESTS if not TESTS[each]])
        spec = rng.choice(
            [
                {"validations": [{"expression": test}]},
                {
                    "variables": [{"name": "ok", "expression": test}],
                    "validations": [{"expression": "variables.ok == true"}],
                },
                {
                    "matchConditions": [{"name": "if", "expression": test}],
                    "validations": [{"expression": condition}],
                },
            ]
        )
        if rng.random() < 0.3:
            listed = rng.sample([each.resource for each in POD_CONTROLLERS], rng.randint(0, 3))
            spec["autogen"] = {"podControllers": {"controllers": listed}}
        policies[name], rows[name] = (
            _policy("ValidatingPolicy", name, validationActions=["Deny"], **spec),
            TESTS[test],
        )
        if rng.random() < 0.3:
            exceptions.append(_exception(rng, name))
    theirs, ours = (
        apply(list(policies.values()), objects, exceptions=exceptions)
        for apply in (kyverno_apply, ostiary_apply)
    )
    kinds = {each["metadata"]["name"]: each["kind"] for each in objects}
    for key in sorted(theirs.statuses.keys() | ours.statuses.keys()):
        derived = kinds[key[2]] != "Pod" and key in theirs.statuses and key in ours.statuses
        case = {"spec": policies[key[0]]["spec"], "kind": kinds[key[2]], "said": theirs.messages.get(key)}
        yield Comparison(
            case, theirs.statuses.get(key), ours.statuses.get(key), rows[key[0]] if derived else ""
        )


def _exception(rng, policy):
    named = rng.choice([policy, policy, "*", "policy-*"])
    condition = rng.choice(["object.metadata.namespace == 'lab'", "object.kind == 'Deployment'", "true"])
    spec = {
        "policyRefs": [{"name": named, "kind": rng.choice(["ValidatingPolicy"] * 3 + ["MutatingPolicy"])}],
        "matchConditions": [{"name": "if", "expression": condition}],
    }
    return {
        "apiVersion": API,
        "kind": "PolicyException",
        "metadata": {"name": policy, "namespace": "shop"},
        "spec": spec,
    }


def _mutation(expression, objects):
    patch_type, key = (
        ("JSONPatch", "jsonPatch") if expression[0] == "[" else ("ApplyConfiguration", "applyConfiguration")
    )
    variables = [{"name": "tier", "expression": "object.metadata.labels.tier"}] * ("variables." in expression)
    mutations = [{"patchType": patch_type, key: {"expression": expression}}]
    policy = _policy("MutatingPolicy", "edit", mutations=mutations, variables=variables)
    theirs, ours = (apply([policy], objects, objects=True) for apply in (kyverno_apply, ostiary_apply))
    for body in objects:
        name = body["metadata"]["name"]
        answers = [
            (side.statuses.get(("edit", "", name)), side.objects.get(name, body)) for side in (theirs, ours)
        ]
        case = {"mutation": expression, "kind": body["kind"], "said": theirs.messages.get(("edit", "", name))}
        yield Comparison(case, *answers, MUTATIONS[expression] if body["kind"] != "Pod" else "")
