"""The Rego built-ins that load on demand, on every pairing of good and bad arguments, against `opa`."""

import itertools
import json

from ostiary.lang.rego.values import make_set
from tests.differential.areas.rego_builtins import ANYTHING, compare_calls
from tests.differential.rego_credentials import certificate_arguments, token_arguments

# fmt: off
URIS = [
    "https://ann:pw@a.test:8080/a%2Fb c?d=1&e#f%20g", "HTTP://A.test", "//a.test/b", "///a", "a/b", "/é", "mailto:a@b",
    "file:///a", "http://[::1]:80/", "http://[::1", "http://[a]/", "http://a:b/", "http://a:1:2/", "db://a:1,b:2/",
    "http://a b/", "http://a/%zz", ":a", "1:a", "a\n", "?a", "#%z", "*", "", "http://a%20b/", "http://a b@c/", "a:/b",
]
UUID = "c2fc67c2-47f2-11ee-b67a-9f3619c7493f"
UUIDS = [
    UUID, UUID.upper(), f"{{{UUID}}}", f"urn:uuid:{UUID}", UUID.replace("-", ""), UUID[1:], UUID.replace("c", "g"),
    "", "000003e8-48b9-21ee-b200-325096b39f47", "000003e8-48b9-21ee-d207-335096b39f47",
    "00000000-0000-4000-8000-000000000000", "00000000-0000-1000-0000-000000000000", "f" * 32,
]
GLOBS = [
    "", "a", "ab", "a.b", "a*", "a+", "ab*", ".*", ".+", "a.*", ".*b", "a*a+b", "[a-c]+", "[b-d]*x", "[^a]", "[]",
    "\\*", "a.*b.*c", "a+c", "a*b*", "*", "[a", "a]", "[b-a]", "[a-]", "a\\", "a**",
]
GRAPHS = [
    {}, {"a": []}, {"a": ["b"], "b": ["c"], "c": []}, {"a": ["b", "c"], "b": ["d"], "c": make_set(["d"]), "d": None},
    {"a": ["b"], "b": ["a", "z"]}, {"a": ["a", "b"], "b": ["b"]}, {"a": ["z"]},
]
TEMPLATES = [
    "", "a {{.s}} {{ .n }} {{.f}} {{.t}} {{.l}} {{.o}} {{.}}", "{{.z}}|{{.z.y}}|{{.null}}", "{{.s.y}}", "{{.null.y}}",
    "a \n{{- .s -}}\n b{{/* c */}} {{- /* d */ -}} e", "{{range $i, $x := .l}}{{$i}}={{$x}}{{$.s}};{{end}}",
    "{{range $k, $v := .o}}{{$k}}{{.}}{{end}}", "{{range .e}}a{{else}}b{{end}}", "{{range .z}}a{{end}}",
    "{{range .s}}{{end}}", "{{range 4}}{{if eq . 1}}{{continue}}{{else if eq . 3}}{{break}}{{end}}{{.}}{{end}}",
    "{{range .n}}a{{end}}", "{{if .zero}}a{{end}}{{if .e}}b{{else}}c{{end}}{{if not .z}}d{{end}}",
    "{{with .o}}{{.a}}{{end}}{{with .z}}{{else with .s}}{{.}}{{end}}",
    "{{$x := 1}}{{if true}}{{$x = 2}}{{$x := 3}}{{end}}{{$x}}", "{{$y}}", "{{len .s}} {{.l | len}} {{len .o}}",
    "{{len 1}}", '{{index .l 1}} {{index .o "a"}} {{index .o "z"}} {{(index . "o").a}}', "{{index .l 9}}",
    "{{slice .s 1 2}}{{slice .l 1}}", '{{printf "%s-%05d-%q-%v" .s 7 .s .l}}',
    '{{print 1 2 "a" .n true nil}}{{println .s 1}}', '{{.s | printf "%s!" | html}}', "{{js .s}} {{urlquery .s}}",
    '{{and .s .z}} {{or .z "" .s}} {{and 0 (index .l 9)}}', '{{eq .s "a" .s}} {{lt 1 2}} {{ge "a" "b"}}',
    "{{eq .n 1}}", '{{eq .n "1"}} {{eq .z "a"}} {{ne 1 2}}', "{{lt 1 1.5}}",
    "{{'a'}} {{0x1F}} {{017}} {{1e3}} {{-1.5}} {{`a\\n`}}",
    '{{define "a"}}<{{.}}>{{end}}{{template "a" .s}}{{template "a"}}{{block "b" .o}}{{.a}}{{end}}',
    '{{template "z"}}', "{{", "{{}}", "{{end}}", "{{if .s}}", "{{upper .s}}", "{{.s 1}}", "{{nil}}", "{{break}}",
    "{{(1}}", '{{"}}"}}', "<no value>",
]
VARIABLES = {
    "s": "a<é' b", "n": 1, "zero": 0, "f": 1.5, "t": True, "l": [1, "a", None], "e": [],
    "o": {"b": [1], "a": 2}, "null": None,
}
SCHEMAS = [
    {}, "{}", "true", "false", {"type": "object"}, {"type": ["string", "null"]}, {"required": ["a", "z"]},
    {"properties": {"a": {"type": "integer", "minimum": 2, "multipleOf": 0.3}}, "additionalProperties": False},
    {"patternProperties": {"^\\pL$": {"maxLength": 1, "pattern": "^b"}}, "additionalProperties": {"const": 1}},
    {"items": {"enum": [1, "a"]}, "uniqueItems": True, "maxItems": 2}, {"items": [{}], "additionalItems": False},
    {"minProperties": 2, "minItems": 5, "minLength": 9}, {"not": {"type": "array"}}, {"dependencies": {"a": ["z"]}},
    {"definitions": {"n": {"exclusiveMaximum": 1}}, "additionalProperties": {"$ref": "#/definitions/n"}},
    {"$schema": "http://json-schema.org/draft-04/schema#", "items": {"maximum": 1, "exclusiveMaximum": True}},
    {"anyOf": [{"required": ["z"], "type": "object"}, {"type": "string"}]}, {"oneOf": [{}, {"type": "object"}]},
    {"allOf": [{"maxProperties": 1}]}, {"if": {"required": ["a"]}, "then": {"required": ["z"]}},
    {"contains": {"type": "string"}}, {"propertyNames": {"pattern": "^a"}}, {"properties": {"a": False}},
    {"type": "thing"}, {"required": "a"}, {"pattern": "(?=a)"}, {"minLength": -1}, {"$ref": "#/z"}, "{", "1", [], 1,
]
DOCUMENTS = [{}, {"a": 1}, {"a": "aa", "bb": 2.5}, [1, 1, 2], '"text"', "null", '{"a": 3}', "{"]
FORMATTED = [
    "2024-02-29", "2023-02-29", "2024-01-01T10:00:00.5+01:00", "10:00:00Z", "25:00:00", "a.test", "-a", "ann@a.test",
    "Ann <ann@a.test>", "10.0.0.1", "10.0.0", "::1", "https://a.test/{b}", "/a~1b", "0/a", "(", UUID, "",
]
FORMATS = (
    "date time date-time hostname email ipv4 ipv6 uri uri-reference uri-template uuid regex json-pointer "
    "relative-json-pointer other"
)
MODULES = [
    "package a", "# one\npackage a.b[\"c-d\"] # two\nimport data.lib.x as y\nimport rego.v1\nimport input.a",
    "package a\ndefault p := false\np if { input.a[_] == data; not y[_].z with input.b as 2 }",
    "package a\ns contains x if { some k, x in [2.5, null, {3, 1}, {\"b\": true, \"a\": -1}, set()]; some q }",
    "package a\nf(a, [_]) := b if { b := a + 1 * 2 } else := 3 if { every v in a { 1 in v } }\ng(a) = 1 if a\nh(a)",
    "package a\no[k] = v if { v = [i | i := input[k]]; {i: 1 | i = 2}; count({i | i := f(1).a}) > 0 }",
    "package a\np.q.r := `x`\np.s[t] := 1 if t := 1\nu[\"v\"] := 1\nw.x contains 1\ny.z := 1",
    "package a\nt := $\"a{input.x}{1}\"", "package a\np { true }", "package a\np[x] { x := 1 }", "", "package a\np :=",
]
REQUEST = {"method": "get", "url": "https://a.test/b c?d=1"}
REQUESTS = [
    REQUEST, REQUEST | {"body": {"b": "<", "a": 1}, "headers": {"X-A": "b", "User-Agent": "c"}}, {"method": "get"},
    REQUEST | {"raw_body": "a", "body": 1, "url": "https://a.test:1"}, REQUEST | {"other": 1}, REQUEST | {"url": 1},
]
SIGNER = {"aws_service": "s3", "aws_access_key": "a", "aws_secret_access_key": "b", "aws_region": "c"}
SIGNERS = [
    SIGNER, SIGNER | {"aws_service": "sts", "aws_session_token": "d"}, SIGNER | {"disable_payload_signing": True},
    SIGNER | {"aws_region": 1}, {},
]
# fmt: on


def pools():
    texts = ["", "a", "é" * 100]
    return {
        **{f"crypto.hmac.{name}": (texts, texts) for name in ("md5", "sha1", "sha256", "sha512", "equal")},
        "uri.parse": (URIS,),
        "uri.is_valid": (URIS,),
        "uuid.parse": (UUIDS,),
        "regex.globs_match": (GLOBS, GLOBS),
        "graph.reachable_paths": (GRAPHS, [[], ["a"], make_set(["a", "b"]), ["z"]]),
        "strings.render_template": (TEMPLATES, [VARIABLES]),
        "json.verify_schema": (SCHEMAS,),
        "json.match_schema": (DOCUMENTS, SCHEMAS),
        "rego.parse_module": (["a.rego"], MODULES),
        "providers.aws.sign_req": (REQUESTS, SIGNERS, [1706696430123456789, 1.5]),
        **certificate_arguments(),
        **token_arguments(),
    }


def calls(rng, long):
    for name, lists in pools().items():
        made = list(map(list, itertools.product(*lists)))
        if not long and len(made) > 60 and name != "crypto.x509.parse_and_verify_certificates":
            made = rng.sample(made, 60)
        for at, odd in itertools.product(range(len(lists)), ANYTHING if long else rng.sample(ANYTHING, 2)):
            made.append([odd if place == at else each[0] for place, each in enumerate(lists)])
        if name == "json.match_schema":
            made += [[FORMATTED, {"items": {"format": each}}] for each in FORMATS.split()]
        yield name, made


def compare(rng, long):
    return compare_calls(list(calls(rng, long)), known)


def known(name, arguments, theirs, ours):
    if not (theirs and isinstance(ours, list) and ours):
        return ""
    if "verify_certificates" in name and theirs[0][1][0] and not ours[0][1][0]:
        return "rego-chain-policies" if any(each["PolicyMappings"] for each in theirs[0][1][1]) else ""
    if name in ("json.match_schema", "json.verify_schema") and theirs[0][1][0] is ours[0][1][0] is False:
        if name == "json.verify_schema":
            return "rego-schema-errors"
        words = [
            sorted(json.dumps(error, sort_keys=True) for error in each[0][1][1]) for each in (theirs, ours)
        ]
        combines = {"allOf", "anyOf", "oneOf", "if", "contains", "propertyNames"}.intersection(arguments[1])
        return (
            "rego-schema-errors" if combines or "False always" in str(words) or words[0] == words[1] else ""
        )
    return ""
