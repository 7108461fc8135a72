import pytest

from ostiary.analysis.chance import chance_draws, clock_reads, may_vary
from tests.analysis.rules import cel, denies, rego

ESCAPED = [{"name": "a", "variable": {"value": "\\{{ random('a') }}"}}]
PLAIN = [{"name": "a", "variable": {"value": "random('a')"}}]
SETTINGS = [{"name": "a", "configMap": {"name": "a", "namespace": "a"}}]


@pytest.mark.parametrize(
    ("rule", "clock", "chance"),
    [
        pytest.param(cel("variables.a != null", a="time.now()"), 1, 0, id="CEL clock in a variable"),
        pytest.param(cel("random() != 'time.now()'"), 0, 1, id="CEL chance"),
        pytest.param(cel("object.random == object.time.now"), 0, 0, id="CEL fields"),
        pytest.param(denies("{{ time_now_utc() }}"), 1, 0, id="JMESPath clock"),
        pytest.param(denies("{{ to_upper(random('a')) }}"), 0, 1, id="JMESPath chance"),
        pytest.param(denies("random('a')"), 0, 0, id="plain text"),
        pytest.param(rego("time.now_ns() > 1"), 1, 0, id="Rego clock"),
        pytest.param(rego("input.review.time.now_ns"), 0, 0, id="Rego fields"),
    ],
)
def test_calls_are_found_and_words_are_not(rule, clock, chance):
    assert (len(list(clock_reads(rule))), len(list(chance_draws(rule)))) == (clock, chance)
    assert may_vary(rule) is bool(clock or chance)


@pytest.mark.parametrize(
    ("key", "context", "expected"),
    [
        pytest.param("{{ {{ a }} }}", PLAIN, True, id="query made at run time"),
        pytest.param("b-{{ a }}", ESCAPED, True, id="template in a variable"),
        pytest.param("b-{{ a.data.b }}", SETTINGS, True, id="template in a ConfigMap"),
        pytest.param("b-{{ a }}", PLAIN, False, id="text in a variable"),
    ],
)
def test_text_that_runs_later_may_call_anything(key, context, expected):
    assert may_vary(denies(key, context=context)) is expected
