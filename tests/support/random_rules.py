"""Random rules in each language, each with objects to try it on. Those about a Sample meet values of any type."""

from ostiary.model.errors import InputError
from tests.differential import classic_filters
from tests.differential.areas import foreach, jmespath_forms, operators, pattern_anchors, pattern_scalars
from tests.differential.classic_cases import random_pod, several, some
from tests.support import cel_generator
from tests.support.cel_policies import checks, compiled, matching, named, policy, resource
from tests.support.classic_policies import classic, condition, of_kinds

GROUP = "example.com"
SAMPLES = {"match": of_kinds("Sample")}
_MEASURES = ["2Gi", "1500m", "90m", "300s", "0.5", "7", "5000", "x", "-1", "1Mi"]


def sample(**fields):
    return resource("Sample", api_version=f"{GROUP}/v1", **fields)


def about_samples(*expressions, **spec):
    constraints = matching("samples", GROUP)
    return policy("ValidatingPolicy", matchConstraints=constraints, validations=checks(*expressions), **spec)


def cel(rng):
    document = cel_generator.DOCUMENT
    values = [*document.values(), "12", "a b", {"a": None}, [None]]

    def shuffled():
        kept = {key: value for key, value in document.items() if rng.random() < 0.93}
        return {key: rng.choice(values) if rng.random() < 0.15 else value for key, value in kept.items()}

    text = cel_generator.expression(rng, "bool", rng.choice([1, 2, 2, 3]))
    text = f"cel.bind(o, object.spec, {rng.choice(['', '!'])}({text}))"
    return about_samples(text), [sample(spec=shuffled()) for _ in range(10)]


def cel_measures(rng):
    left = "object.spec.x"
    form = rng.choice(
        [
            f"quantity({left}).isLessThan(quantity(B))",
            f"quantity(B).compareTo(quantity({left})) >= 0",
            f"!isQuantity({left}) || quantity({left}).isGreaterThan(quantity(object.spec.y))",
            f"duration({left}) <= duration('90m')",
            f"int({left}) * 2 - 1 > int(object.spec.y) % 3",
            f"sets.contains([B, '7'], [{left}, object.spec.y])",
            f"variables.both.filter(each, each == B).size() == 1 || {left} in variables.both.map(each, each + 'm')",
            f"{left}.split('0')[1] == '' && {left} < object.spec.y",
        ]
    )
    text = rng.choice(["", "!"]) + f"({form.replace('B', repr(rng.choice(_MEASURES[:3])))})"
    values = [*_MEASURES, *pattern_scalars.MEASURES, 5, None]
    objects = [sample(spec={"x": rng.choice(values), "y": rng.choice(values)}) for _ in range(14)]
    return about_samples(text, variables=named(both=f"[{left}, object.spec.y]")), objects


def scalars(rng):
    leaf = pattern_scalars.random_pattern(rng) if rng.random() < 0.8 else rng.choice(pattern_scalars.TYPED)
    inner = rng.choice(
        [{"x": leaf}, {"=(x)": leaf}, {"(x)": leaf, "y": "?*"}, {"x": "{{ request.object.spec.y }}"}]
    )
    values = [*pattern_scalars.VALUES, *_MEASURES]
    specs = [{}, *({"x": x} | some(rng, 0.2, y=rng.choice([x, "*", 5])) for x in rng.sample(values, 20))]
    return classic(SAMPLES | {"validate": {"pattern": {"spec": inner}}}), [
        sample(spec=each) for each in specs
    ]


def anchors(rng):
    patterns = [
        pattern_anchors.random_pattern(rng, pattern_anchors.POD) for _ in range(rng.choice([1, 1, 2]))
    ]
    pods = [random_pod(rng, "it") for _ in range(12)]
    validate = {"anyPattern": patterns} if patterns[1:] else {"pattern": patterns[0]}
    return _on_pods_or_samples(rng, {"validate": validate}, pods)


def conditions(rng):
    values = [*operators.VALUES, *_MEASURES]
    family = rng.choice([values, values, *operators.FAMILIES])
    x, y = operators.REQUESTED, "{{ request.object.spec.y }}"
    sides = rng.choice([(x, rng.choice(family)), (rng.choice(family), x), (x, y), (operators.SHARED, y)])
    test = condition(sides[0], rng.choice(list(operators.OPPOSITE)), sides[1])
    specs = [{"x": rng.choice(rng.choice([family, values])), "y": rng.choice(family)} for _ in range(20)]
    return classic(SAMPLES | _denied_if(test)), [sample(spec=each) for each in specs]


def queries(rng):
    query = jmespath_forms.some_expression(rng, rng.choice([1, 2, 3]), jmespath_forms.OF_THE_REQUEST)
    test = rng.choice(
        [
            condition(f"{{{{ !({query}) }}}}", "Equals", rng.random() < 0.5),
            condition(
                f"{{{{ length(({query}) || '') }}}}",
                rng.choice(["GreaterThan", "Equals"]),
                rng.choice([0, 1]),
            ),
            condition(f"{{{{ {query} }}}}", rng.choice(["AnyIn", "AnyNotIn"]), ["a", 1, True]),
        ]
    )
    objects = [
        sample(**{key: jmespath_forms.some_value(rng, rng.choice([1, 3])) for key in "ab"}) for _ in range(12)
    ]
    return classic(SAMPLES | _denied_if(test)), objects


def loops(rng):
    def tests():
        listed = [*foreach.TESTS, *foreach.RISKY_TESTS]
        return some(rng, 0.7, any=several(rng, listed), all=several(rng, listed)) or several(rng, listed)

    body = rng.choice(
        [
            {"pattern": rng.choice(foreach.PATTERNS)},
            {"deny": {"conditions": tests()}},
            {"foreach": [rng.choice(foreach.INNER_LOOPS)]},
        ]
    )
    loop = (
        {"list": rng.choice(foreach.LISTS)} | body | some(rng, 0.4, preconditions=tests(), elementScope=True)
    )
    return _on_pods_or_samples(
        rng, {"validate": {"foreach": [loop]}}, [random_pod(rng, "it") for _ in range(10)]
    )


def selectors(rng):
    blocks = {"match": classic_filters.random_block(rng)}
    blocks |= some(rng, exclude=classic_filters.random_block(rng, with_kinds=False))
    objects = [classic_filters.random_object(rng, at) for at in range(10)]
    for each in objects:
        template = {"spec": {"containers": [{"name": "app"}]}}
        each |= {"Pod": template, "Deployment": {"spec": {"template": template}}}.get(each["kind"], {})
    return classic(blocks | {"validate": {"deny": {}}}, background=False), objects


def _denied_if(test):
    return {"validate": {"deny": {"conditions": {"all": [test]}}}}


def _on_pods_or_samples(rng, rule, pods):
    if rng.random() < 0.5:
        return classic(rule), pods
    return classic(SAMPLES | rule), [
        sample(labels=each["metadata"].get("labels"), spec=odd(rng, each["spec"])) for each in pods
    ]


def odd(rng, value):
    """With here and there a part of another type."""
    if rng.random() < 0.03:
        return rng.choice([None, 0, 1.5, "", "text", True, [], [None], {}, [[]]])
    if isinstance(value, dict):
        return {key: odd(rng, each) for key, each in value.items()}
    return [odd(rng, each) for each in value] if isinstance(value, list) else value


MAKERS = (cel, cel_measures, scalars, anchors, conditions, queries, loops, selectors)


def trials(make, rng, count):
    """Compiled policies, each with its objects."""
    while count:
        body, objects = make(rng)
        try:
            policies = compiled(body).policies
        except InputError:
            continue
        count -= 1
        yield policies, objects
