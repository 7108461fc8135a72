import base64
import re
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from ostiary.lang.jmespath.compiler import compile_jmespath
from ostiary.lang.jmespath.functions import standard
from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from ostiary.lang.jmespath.interpreter import interpret
from ostiary.lang.jmespath.parser import parse
from ostiary.model.errors import EvalError
from ostiary.model.values import equal
from tests.support.classic_policies import scope_of

NOON = "'2023-01-12T12:00:00Z'"
VALUES = {
    "add(`1`, `2.5`)": 3.5,
    "add('100Mi', '1Gi')": "1124Mi",
    "add('1h', '5s')": "1h0m5s",
    "add('500m', '1')": "1500m",
    "add(`0.1`, `0.2`)": 0.30000000000000004,
    "multiply('10', `0.1`)": "1",
    "round(`1.005`, `2`)": 1,
    "[equal_fold('ß', 'SS'), to_upper('ß'), to_lower('İ')]": [False, "ß", "i"],
    "[to_number('1_000'), to_number('0x1p4'), to_string(`1e-7`)]": [1000, 16, "1e-7"],
    "[sort_by([`{}`], &a), max_by([`{}`], &a)]": [[{}], {}],
    """`[[{"a": 1}, {"a": 2}]]`[0][1:].a""": [2],
    f"time_diff({NOON}, '2023-01-12T12:00:00.000000001Z')": "1ns",
    "add('0', '1Ki')": "1Ki",
    "subtract('10Mi', '5Ki')": "10235Ki",
    "subtract('5', '2')": "3",
    "subtract('1h', '90s')": "58m30s",
    "sum(['2Ki', '5Gi', '8Mi'])": "5251074Ki",
    "sum(['2h', '50s', '90s'])": "2h2m20s",
    "sum(`[6, 3, 8]`)": 17,
    "multiply(`2`, '300Mi')": "600Mi",
    "multiply('1h', `1.5`)": "1h30m0s",
    "multiply(`1.5`, `2`)": 3,
    "divide('10Mi', '5Ki')": 2048,
    "divide('1Gi', `4`)": "256Mi",
    "divide('1000m', `3`)": "333m",
    "divide('1h', '30s')": 120,
    "divide(`7`, `2`)": 3.5,
    "modulo(`10`, `3`)": 1,
    "modulo(`-7`, `2`)": -1,
    "modulo('5Ki', '2Ki')": "1Ki",
    "round(`10.125`, `2`)": 10.13,
    "round(`2.5`, `0`)": 3,
    "base64_encode('héllo')": "aMOpbGxv",
    "base64_decode('aMOp\nbGxv')": "héllo",
    "md5('Alice & Bob')": "def42e1abd2462df1f9f0a4b3d488221",
    "sha1('Alice & Bob')": "e3ec484930685a61b0f824cd684a68699d2b98c1",
    "truncate(sha256('alertmanager-kube-prometheus-stack-alertmanager'), `12`)": "75c07bb807f2",
    "truncate('abc', `-1`)": "",
    "[compare('a', 'a'), compare('a', 'b'), compare('b', 'a')]": [0, -1, 1],
    "[equal_fold('pizza', 'pIzZa'), equal_fold('pizza', 'APPLE')]": [True, False],
    "[to_upper('aB'), to_lower('aB')]": ["AB", "ab"],
    "trim('¡¡¡Hello!!!', '!¡')": "Hello",
    "trim(' a ', '')": " a ",
    "trim_prefix('docker://docker://a', 'docker://')": "docker://a",
    "split('cat,dog,', ',')": ["cat", "dog", ""],
    "split('ab', '')": ["a", "b"],
    "replace('a-a-a', 'a', 'b', `2`)": "b-b-a",
    "replace('a-a-a', 'a', 'b', `-1`)": "b-b-b",
    "replace_all('a.a', '.', '*')": "a*a",
    "[regex_match('^[1-7]$', `1`), regex_match('^[1-7]$', '8'), regex_match('^a$', 'a\n')]": [
        True,
        False,
        False,
    ],
    "regex_replace_all('([0-9])([0-9])', 'im 42 months', '${1}1')": "im 41 months",
    "regex_replace_all('(?P<x>a)', 'a', '$x$$ $1b')": "a$ ",
    "regex_replace_all('a*', 'baac', '-')": "-b-c-",
    "regex_replace_all_literal('(\\d)', `15`, '$1')": "$1$1",
    "[pattern_match('158-7?-4*', '158-73-417'), pattern_match('1?', `100`)]": [True, False],
    "[to_boolean('TRUE'), to_boolean('false')]": [True, False],
    "path_canonicalize('//var//lib/../run/')": "/var/run",
    "semver_compare('1.2.3', '1.2.4')": False,
    "semver_compare('4.1.3', '>=4.1.x')": True,
    "semver_compare('4.1.3', '!4.x.x')": False,
    "semver_compare('1.8.6', '>1.0.0 <2.0.0')": True,
    "semver_compare('2.1.5', '<2.0.0 || >=3.0.0')": False,
    "semver_compare('1.0.0-rc.10', '> 1.0.0-rc.9 <1.0.0')": True,
    "image_normalize('nginx')": "docker.io/nginx:latest",
    f"image_normalize('a.io/b:1@sha256:{'0' * 64}')": f"a.io/b@sha256:{'0' * 64}",
    "[is_external_url('https://example.com/a'), is_external_url('http://192.0.2.1')]": [True, True],
    "[is_external_url('http://10.1.2.3:80'), is_external_url('http://[::1]')]": [False, False],
    "[is_external_url('http://db'), is_external_url('http://db.shop.svc.cluster.local')]": [False, False],
    """parse_json('{"a": [1]}').a""": [1],
    "parse_yaml('a: {b: true}').a.b": True,
    """items(`{"b": 1, "a": 2}`, 'k', 'v')""": [{"k": "a", "v": 2}, {"k": "b", "v": 1}],
    "items(['x'], 'k', 'v')": [{"k": 0, "v": "x"}],
    "object_from_lists(['a', `1`], ['x'])": {"a": "x", "1": None},
    """[lookup(`{"a": 1}`, 'a'), lookup(`{}`, 'a'), lookup(['x'], `0`), lookup(['x'], `-1`)]""": [
        1,
        None,
        "x",
        None,
    ],
    """label_match(`{"a": "1"}`, `{"a": "1", "b": "2"}`)""": True,
    """label_match(`{"a": "1", "b": "2"}`, `{"a": "1"}`)""": False,
    """to_string(`{"b": [1.5, "<"], "a": null}`)""": '{"a":null,"b":[1.5,"\\u003c"]}',
    "[time_now(), time_now_utc()]": ["2023-11-14T22:13:20Z"] * 2,
    "time_add('2023-01-12T12:37:56-05:00', '6h')": "2023-01-12T18:37:56-05:00",
    f"time_after('2023-01-12T07:00:01-05:00', {NOON})": True,
    f"time_before({NOON}, {NOON})": False,
    f"time_between({NOON}, '2023-01-01T00:00:00Z', '2023-01-15T00:00:00.5Z')": True,
    f"time_diff({NOON}, '2023-01-11T12:00:00Z')": "-24h0m0s",
    "time_parse('Mon Jan 02 2006 15:04:05 -0700', 'Fri Jun 22 2022 17:45:00 +0100')": "2022-06-22T17:45:00+01:00",
    "time_parse('January _2, 06 3:04PM MST', 'march  5, 99 1:30PM UTC')": "1999-03-05T13:30:00Z",
    "time_parse('20060102', '20240229')": "2024-02-29T00:00:00Z",
    "time_parse('1702691171', '1702691171')": "2023-12-16T01:46:11Z",
    "time_since('', '2023-11-14T22:00:00Z', '')": "13m20s",
    "time_since('2006-01-02', '2023-01-01', '2023-01-03')": "48h0m0s",
    "time_to_cron('2022-04-10T15:04:05-07:00')": "4 15 10 4 0",
    "time_truncate('2023-01-12T17:37:00Z', '2h')": "2023-01-12T16:00:00Z",
    "time_utc('2021-01-02T18:04:05-05:00')": "2021-01-02T23:04:05Z",
}
ERRORS = {
    "add('1Gi', '1h')": "Types mismatch",
    "add('1h', `5`)": "Types mismatch",
    "subtract(`2`, '500m')": "Types mismatch",
    "modulo('4', `2`)": "Types mismatch",
    "semver_compare('nightly', '<3.0.0')": "not a version",
    "semver_compare('v3.1.0', '<3.0.0')": "not a version",
    "is_external_url('http://0x7f.1')": "neither an address nor a name",
    f"time_between({NOON}, {NOON}, 'soon')": "cannot parse",
    "time_parse('2006-002', '2023-366')": "out of range",
    "time_parse('3PM', '13PM')": "out of range",
    "time_parse('05.000', '30')": "cannot parse",
    "add('x', `1`)": "invalid operands",
    "add(`true`, `1`)": "invalid operands",
    "sum(['x'])": "invalid operands",
    "multiply('1Gi', '1Gi')": "Types mismatch",
    "divide(`1`, '1Gi')": "Types mismatch",
    "divide('1Gi', '0')": "Zero divisor",
    "modulo(`1.5`, `1`)": "Non-integer",
    "modulo(`1`, `0`)": "Zero divisor",
    "round(`1`, `-1`)": "places",
    "base64_decode('!')": "illegal base64",
    "to_boolean('yes')": "'true' or 'false'",
    "to_upper(`1`)": "argument #1 must be a string, not a number",
    "regex_match('(', 'a')": "error parsing regexp",
    "semver_compare('1.0.0', '>=one')": "not a version",
    "image_normalize('A B')": "bad image",
    "is_external_url('nonsense')": "no host",
    "parse_json('{')": "parse_json",
    "parse_yaml('a: [')": "parse_yaml",
    "lookup(`[]`, 'a')": "whole number",
    "random('')": "no pattern",
    "time_utc('2023-02-30T00:00:00Z')": "out of range",
    f"time_add({NOON}, '1d')": "invalid duration",
    "x509_decode('nonsense')": "invalid certificate",
}


def both_ways(source, **names):
    yield lambda: compile_jmespath(source).run(scope_of(**names))
    yield lambda: interpret(parse(source), scope_of(), names)


@pytest.mark.parametrize(("source", "value"), VALUES.items())
def test_a_function_gives_its_documented_value(source, value):
    for search in both_ways(source):
        assert equal(search(), value), search()


@pytest.mark.parametrize(("source", "problem"), ERRORS.items())
def test_a_function_refuses_what_it_cannot_use(source, problem):
    for search in both_ways(source):
        with pytest.raises(EvalError, match=problem):
            search()


def test_all_51_of_kyvernos_functions_are_tried():
    added = FUNCTIONS.keys() - {function.name for function in standard.FUNCTIONS}
    assert len(added) == 51
    assert added <= set(re.findall(r"(\w+)\(", " ".join([*VALUES, *ERRORS])))


@pytest.mark.parametrize("pattern", ["[0-9a-z]{12}", r"(ab|c\d)+-[^a-z]{9}\w?", "^x.{8,9}$"])
def test_random_text_matches_differs_by_call_and_repeats_on_a_rerun(pattern):
    run = compile_jmespath("[random(p), random(p)]").run
    first, second = run(scope_of(p=pattern))
    assert re.fullmatch(pattern, first)
    assert first != second
    assert run(scope_of(p=pattern)) == [first, second]


def test_x509_decode_reads_certificates_and_requests():
    key = rsa.generate_private_key(65537, 2048)
    name = x509.Name.from_rfc4514_string("CN=shop,O=Acme")
    hosts = x509.SubjectAlternativeName([x509.DNSName("shop.example")])
    times = datetime(2024, 1, 1, tzinfo=UTC), datetime(2025, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 7, *times)
    certificate = builder.add_extension(x509.BasicConstraints(True, 0), True).add_extension(hosts, False)
    request = x509.CertificateSigningRequestBuilder(name).add_extension(hosts, False)
    decoded = []
    for unsigned in (certificate, request):
        signed = unsigned.sign(key, hashes.SHA256())
        pem = signed.public_bytes(serialization.Encoding.PEM).decode()
        found = compile_jmespath("x509_decode(pem)").run(scope_of(pem=pem))
        assert (found["Subject"]["CommonName"], found["Subject"]["Organization"]) == ("shop", ["Acme"])
        assert found["PublicKey"] == {"N": str(key.public_key().public_numbers().n), "E": 65537}
        assert (found["DNSNames"], base64.b64decode(found["Signature"])) == (
            ["shop.example"],
            signed.signature,
        )
        decoded.append(found)
    facts = [decoded[0][field] for field in ("NotAfter", "IsCA", "MaxPathLenZero", "SerialNumber")]
    assert facts == ["2025-01-01T00:00:00Z", True, True, 7]
