"""No result quotes a Secret, or the credentials in a URL."""

import json
import random
from base64 import b64encode

import pytest
from msgspec.structs import replace

from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.scope import Context
from ostiary.model.lookups import ApiCall, FactTable, GlobalEntry, HttpCall, LookupFailed, Question
from ostiary.model.request import request_for
from ostiary.model.secret_values import SecretValues
from ostiary.process import logs
from ostiary.tools.recording.entries import make_entry
from ostiary.tools.recording.format import Lookup
from ostiary.tools.replaying.recorded_facts import RecordedFacts
from tests.dialects.gatekeeper.test_constraints import constraint, template
from tests.support.cel_policies import checks, compiled, json_patch, matching, pod, policy, resource, run
from tests.support.classic_policies import classic, condition, of_kinds
from tests.support.command import ostiary, write

PIECES = ("Zq7", "wombat", "Xk93hTr0ub4dor", "Plugh")
VALUE = 'Zq7:wombat "Xk93hTr0ub4dor"\n<Plugh>é'
ENCODED = b64encode(VALUE.encode()).decode()
DECODED = "string(base64.decode(object.data.key))"
LOOKED_UP = "string(base64.decode(resource.Get('v1', 'secrets', 'shop', 'it').data.key))"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def secret(value=VALUE):
    return resource("Secret", data={"key": b64encode(value.encode()).decode()})


def about_secrets(kind="ValidatingPolicy", **spec):
    return policy(kind, matchConstraints=matching("secrets", operations=["*"]), **spec)


def saying(expression):
    return [{"expression": "false", "messageExpression": expression}]


def assert_clean(said):
    text = str(said)
    assert "[redacted]" in text
    assert not [each for each in (*PIECES, ENCODED[:8], ENCODED[-12:-4]) if each.lower() in text.lower()], (
        text
    )


@pytest.mark.parametrize(
    "expression",
    [
        "url(@) == url('/')",
        "ip(@).family() == 4",
        "cidr(@).prefixLength() == 4",
        "semver(@).major() == 1",
        "{'a': true}[@]",
        "{'a': true}[@.split(':')[0]]",
        "{'a': true}[@.substring(14, 17)]",
        "{'a': true}[@.upperAscii()]",
        "{'a': true}['x' + @.substring(12, 22) + 'y']",
        "ip(@.split(' ')[0]).family() == 4",
        "ip(base64.encode(bytes(@))).family() == 4",
        "'a'.matches('(' + @)",
        "timestamp(0).getHours(@) == 1",
    ],
)
@pytest.mark.parametrize("whose", ["reviewed", "looked up"])
def test_an_error_quotes_no_part_of_a_secret(expression, whose):
    if whose == "reviewed":
        bodies, subject = [about_secrets(validations=checks(expression.replace("@", DECODED)))], secret()
    else:
        validations = checks(expression.replace("@", LOOKED_UP))
        bodies, subject = [policy("ValidatingPolicy", validations=validations), secret()], pod()
    (result,) = run("validate", bodies, subject).results
    assert result.status == "error"
    assert_clean(result.message)
    assert "Tr0" not in result.message
    assert "k93" not in result.message


def classic_saying(message, *context, kind="Secret"):
    rule = {"match": of_kinds(kind), "validate": {"message": message, "deny": {}}}
    return classic(rule | ({"context": [*context]} if context else {}))


def fetching(path):
    return {"name": "s", "apiCall": {"urlPath": f"/api/v1/namespaces/shop/{path}"}}


@pytest.mark.parametrize(
    "bodies",
    [
        pytest.param([about_secrets(validations=saying("'is ' + object.data.key"))], id="encoded"),
        pytest.param([about_secrets(validations=saying(f"{DECODED}.split(' ')[0]"))], id="a piece"),
        pytest.param([about_secrets(validations=saying(f"strings.quote({DECODED})"))], id="quoted"),
        pytest.param(
            [
                about_secrets(
                    validations=checks("true"), auditAnnotations=[{"key": "a", "valueExpression": DECODED}]
                )
            ],
            id="an audit annotation of a pass",
        ),
        pytest.param([classic_saying("{{ request.object }}")], id="the whole object"),
        pytest.param([classic_saying("{{ [base64_decode(request.object.data.key)] }}")], id="as Go's JSON"),
        pytest.param(
            [
                template(
                    'violation[{"msg": sprintf("%v", [[base64.decode(input.review.object.data.key)]])}] { true }'
                ),
                constraint(),
            ],
            id="Rego",
        ),
    ],
)
def test_a_message_quotes_no_part_of_a_secret(bodies):
    assert_clean(run("validate", bodies, secret()).results)


@pytest.mark.parametrize("path", ["secrets/it", "secrets"])
def test_a_secret_from_an_api_call_is_not_quoted(path):
    bodies = [classic_saying("{{ s }}", fetching(path), kind="Pod"), secret()]
    assert_clean(run("validate", bodies, pod()).results)


@pytest.mark.parametrize(
    ("subject", "operation", "details"),
    [
        pytest.param(resource("Secret", stringData={"key": VALUE}), "CREATE", {}, id="stringData"),
        pytest.param(secret("other"), "UPDATE", {"old_object": secret()}, id="the old value"),
        pytest.param(secret(), "DELETE", {}, id="deleted"),
        pytest.param(
            secret("other")
            | {"metadata": {"name": "it", "annotations": {LAST_APPLIED: json.dumps(secret())}}},
            "CREATE",
            {},
            id="last applied",
        ),
    ],
)
def test_every_place_in_a_request_that_holds_a_value_counts(subject, operation, details):
    body = about_secrets(validations=saying("json.marshal([object, oldObject])"))
    assert_clean(run("validate", [body], subject, operation, **details).results)


def test_a_mutations_error_quotes_no_secret():
    patch = json_patch("[JSONPatch{op: 'remove', path: '/data/a/' + object.data.key}]")
    assert_clean(run("mutate", [about_secrets("MutatingPolicy", mutations=[patch])], secret()).results)


@pytest.mark.parametrize("value", ["password", "it", "shop", "1", '{"password": "too short"}'])
def test_the_policys_own_words_and_the_objects_name_stay(value):
    message = "the password of {{ request.namespace }}/{{ request.name }} is too short; see rule 1"
    (result,) = run("validate", [classic_saying(message)], secret(value)).results
    assert result.message == "the password of shop/it is too short; see rule 1"


def test_a_requester_cannot_test_guesses_by_what_is_redacted():
    body = policy("ValidatingPolicy", validations=saying(f"{LOOKED_UP}.substring(0, 0) + object.spec.guess"))
    for guess in ("Xk93hTr0u", "Xk93hTr0x"):
        assert run("validate", [body, secret()], pod(guess=guess)).results[0].message == guess


def test_a_tenant_cannot_test_guesses_at_what_another_policy_read():
    reader = policy("ValidatingPolicy", "a", validations=checks(f"{LOOKED_UP} == ''"))
    guesser = policy("NamespacedValidatingPolicy", "z", "shop", validations=saying("'Xk93h' + 'Tr0u'"))
    assert run("validate", [reader, guesser, secret()], pod()).results[1].message == "Xk93hTr0u"


URLS = [
    "https://user:wombat@a.example/check?key=Plugh",
    "https://wombat@a.example/check?Plugh",
    "https://user:wom bat wombat@a.example/check?a=b c&d=Plugh",
    "https://user:Zq7/wombat?@a.example/check",
    "https://a.example/check?to=me@b.example&code=Plugh",
]


@pytest.mark.parametrize("url", URLS)
def test_a_failed_call_shows_neither_password_nor_query(url):
    body = classic_saying("{{ s }}", {"name": "s", "apiCall": {"service": {"url": url}}}, kind="Pod")
    body["spec"]["rules"][0]["preconditions"] = {"all": [condition("{{ s }}", "Equals", "a")]}
    facts = FactTable()
    running = evaluation.validate(Snapshot(compiled(body).policies, []), Context(request_for(pod()), facts))
    facts |= dict.fromkeys(running.advance(), {"status": 500, "body": ""})  # noqa: RUF024 - one question
    assert "HTTP status 500" in running.finish()[0].message
    assert_clean(running.results)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://user:wombat@a.example/x", "https://[redacted]@a.example/x"),
        ("https://a.example/x?access_token=Plugh", "https://a.example/x?[redacted]"),
        ("https://a.example/wiki?page=7#images", "https://a.example/wiki?page=7#images"),
        ("oci://a.example/app@sha256:00", "oci://a.example/app@sha256:00"),
    ],
)
def test_a_message_keeps_a_link_but_not_its_credentials(url, shown):
    body = policy("ValidatingPolicy", validations=saying("'see ' + object.spec.url + ' now'"))
    assert run("validate", [body], pod(url=url)).results[0].message == f"see {shown} now"


@pytest.mark.parametrize(
    "words", [["explain"], ["explain", "-o", "json"], ["apply"], ["apply", "--policy-report"]]
)
def test_commands_show_no_secret(tmp_path, words):
    bodies = [
        about_secrets(validations=checks(f"ip({DECODED}.split(':')[0]).family() == 4")),
        about_secrets(name="passes", validations=checks("object.data.all(k, object.data[k] != '')")),
        about_secrets(name="fails", validations=checks(f"{DECODED}.substring(0, 3) == 'abc'")),
        classic({"match": of_kinds("Secret"), "validate": {"pattern": {"data": {"key": "a*"}}}}),
    ]
    if words[0] == "explain":
        copy = "[JSONPatch{op: 'add', path: '/data/new', value: base64.encode(b'Plugh' + b'Plugh')}]"
        bodies.append(about_secrets("MutatingPolicy", mutations=[json_patch(copy)]))
    done = ostiary(*words, write(tmp_path / "p.yaml", *bodies), "-r", write(tmp_path / "r.yaml", secret()))
    assert_clean(done.out + done.err)
    assert b64encode(b"PlughPlugh").decode() not in done.out


def test_a_piece_is_found_among_megabytes_of_secrets():
    large = resource("Secret", "large", data={"a": b64encode(random.Random(1).randbytes(1 << 20)).decode()})
    message = "got {{ split(base64_decode(s.items[0].data.key), ' ')[1] | split(@, '\"')[1] }} for {{ request.name }}"
    bodies = [classic_saying(message, fetching("secrets"), kind="Pod"), secret(), large]
    assert run("validate", bodies, pod()).results[0].message == "got [redacted] for it"


@pytest.mark.parametrize(
    "letters", ["abcdefghijklm", "\u03b1\u03b2\u03b3\u03b4\u03b5\u03b6\u03b7\u03b8"], ids=["Latin", "Greek"]
)
@pytest.mark.parametrize("shift", range(8))
def test_a_long_message_is_redacted_as_a_short_one_is(letters, shift):
    """Thousands of runs are searched for in another way than a few."""
    chosen = random.Random(shift)
    value, filler = "".join(chosen.choices(letters, k=40)), "".join(chosen.choices("0123456789", k=5000))
    values = SecretValues([value], sent=value[20:30])
    text = f"x{value[shift : shift + 8]}x x{value[20:30]}x x{value[-8:]}x "
    shown = f"x[redacted]x x{value[20:30]}x x[redacted]x "
    assert (values.hide(text), values.hide(text + filler)) == (shown, shown + filler)


@pytest.mark.parametrize(
    ("word", "hidden"),
    [("head", True), ("tail", True), ("alone", True), ("grün", True), ("lone", False), ("eadx", False)],
)
def test_a_short_word_is_hidden_only_as_a_word_or_an_end_of_a_value(word, hidden):
    shown = SecretValues(["headxx-alone—grün_xxtail"]).hide(f"is {word}!")
    assert shown == f"is {'[redacted]' if hidden else word}!"


def test_a_recording_holds_no_piece_and_no_query_and_still_replays():
    calls = [Question(HttpCall(f"https://wombat@a.example/?{each}")) for each in ("a=Plugh", "b=Plugh")]
    lookups = {call: {"status": 200, "body": number} for number, call in enumerate(calls)}
    lookups[Question(ApiCall("/api/v1/namespaces/Xk93hTr0ub4dor"))] = LookupFailed("no Xk93hTr0ub4dor")
    mutated = secret("Zq7:Xk93hTr0ub4dor") | {"type": "Xk93hTr0ub4dor"}
    entry = make_entry(
        0, "/mutate", request_for(secret("Zq7:Xk93hTr0ub4dor")).raw, True, [], mutated, lookups
    )
    assert_clean(entry)
    older = replace(entry, lookups=tuple(Lookup(call, lookups[call]) for call in calls))
    for each in (entry, older):
        assert [RecordedFacts(each, FactTable()).answer(call)["body"] for call in calls] == [0, 1]


def test_a_log_line_holds_no_credentials(caplog):
    logs.warning("a policy does not compile", error=f"| http.Get('{URLS[0]}')")
    assert_clean(logs._JsonLines().format(caplog.records[0]))


def test_an_error_quotes_no_projection_since_it_may_be_of_secrets():
    expression = "ip(string(base64.decode(globalContext.Get('keys', 'values')[0]))).family() == 4"
    facts = FactTable({Question(GlobalEntry("keys", "values")): [ENCODED]})
    snapshot = Snapshot(compiled(policy("ValidatingPolicy", validations=checks(expression))).policies, [])
    assert_clean(evaluation.validate(snapshot, Context(request_for(pod()), facts)).finish())
