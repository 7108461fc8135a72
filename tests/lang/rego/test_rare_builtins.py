"""Which of OPA's built-ins we have, and the bounds on those that load on demand. Their values are compared with
the real program's in `tests/differential`."""

import json
import subprocess
import sys

import pytest

from ostiary.lang.rego.builtins.registry import builtins, common_builtins
from ostiary.model.errors import BudgetExceeded, SourceError
from ostiary.model.lookups import LookupFailed
from tests.differential.areas.rego_rare_builtins import pools
from tests.differential.programs import offline
from tests.differential.rego_credentials import CA, certificate, token
from tests.differential.rego_values import opa_values, our_value
from tests.support.gatekeeper import ProviderServer
from tests.support.rego import evaluate

LEFT_OUT = {
    "GraphQL is no part of admission": (
        "graphql.is_valid graphql.parse graphql.parse_and_verify graphql.parse_query graphql.parse_schema "
        "graphql.schema_is_valid"
    ),
    "it draws on chance": "rand.intn uuid.rfc4122 io.jwt.encode_sign io.jwt.encode_sign_raw",
    "it would reach the network past the allow-list": "net.lookup_ip_addr",
    "it would show the gateway's environment": "opa.runtime",
    "only OPA's own compiler and test runner call it": "internal.print internal.test_case",
}
# The compiler itself handles these.
IN_THE_COMPILER = {
    "assign": "assign(x, 1)",
    "eq": "eq([x, 2], [1, 2])",
    "print": 'print("a")',
    "walk": "walk([1], _)",
    "rego.metadata.chain": "rego.metadata.chain()",
    "rego.metadata.rule": "rego.metadata.rule()",
}
ANNOTATED = """# METADATA
# scope: subpackages
# authors: ["Team Shop <shop@a.test>", {name: b}, c]
# related_resources: ["https://a.test", {ref: "https://b.test", description: d}]
# organizations: [e]

# METADATA
# description: the package
package a
import future.keywords
# METADATA
# scope: document
# title: all of q

# METADATA
# title: one
# unknown: 1
# custom: {severity: [1, high]}
# schemas: [{input.x: {type: string}}]
q contains [rego.metadata.rule(), rego.metadata.chain()] if true
q contains [rego.metadata.rule(), rego.metadata.chain()] if text
text := `
# METADATA
# title: no comment
`
# METADATA
# entrypoint: true
r.s := [x | x := rego.metadata.chain()[_]]
p := [q, r]
"""


def test_we_have_each_of_opa_s_built_ins_but_for_those_named_here():
    theirs = {
        each["name"] for each in json.loads(offline("opa", "capabilities", "--current").stdout)["builtins"]
    }
    left_out = {name for names in LEFT_OUT.values() for name in names.split()}
    assert theirs - builtins().keys() - IN_THE_COMPILER.keys() == left_out
    for line in IN_THE_COMPILER.values():
        assert evaluate(f"p {{ {line} }}") is True
    for name in left_out:
        with pytest.raises(SourceError, match="is not a supported built-in"):
            evaluate(f"p := {name}()")


def test_each_rare_one_is_compared_with_opa():
    assert builtins().keys() - common_builtins().keys() - pools().keys() == {"external_data", "http.send"}


def test_metadata_is_as_in_opa():
    assert [our_value([ANNOTATED], "p", None)] == opa_values([ANNOTATED], [("data.a.p", None)])


def test_malformed_metadata_is_refused():
    with pytest.raises(SourceError, match="METADATA block is malformed"):
        evaluate("# METADATA\n# title: [\np := rego.metadata.rule()")


def test_a_policy_loads_only_the_libraries_that_it_calls():
    code = (
        "import sys; from tests.support.rego import evaluate; evaluate('p := upper(`a`)');"
        "print({'cryptography', 'jsonschema', 'jwt'} & sys.modules.keys())"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_schema_s_reference_is_never_fetched_and_never_a_pass(tmp_path):
    (tmp_path / "schema.json").write_text("{}")
    with ProviderServer(tmp_path) as server:
        server.verify_request = lambda *_: server.asked.append("a connection")
        for target in (server.url, (tmp_path / "schema.json").as_uri()):
            hidden = {"$ref": "#/default", "default": {"$ref": target}}
            for schema in ({"$ref": target}, {"properties": {"unused": {"$ref": target}}}, hidden):
                with pytest.raises(LookupFailed, match="never fetched"):
                    evaluate("p := json.match_schema({}, input)", given=schema)
    assert server.asked == []


def test_a_schema_s_pattern_never_backtracks():
    inner = {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a+)+$"}
    assert (
        evaluate("p := json.match_schema([input[0]], input[1])[0]", given=["a" * 99 + "!", {"items": inner}])
        is False
    )
    with pytest.raises(LookupFailed, match="only as a keyword"):
        evaluate("p := json.match_schema({}, input)", given={"$ref": "#/default", "default": inner})


LONG = {"a": "a" * 999_999}
NUMERALS = list(map(str, range(2000)))
LETTERS = list("abcdefghijklmnop")
DOUBLING = {f"d{at}": {"allOf": [{"$ref": f"#/definitions/d{at + 1}"}] * 2} for at in range(40)} | {"d40": {}}


@pytest.mark.parametrize(
    ("call", "given"),
    [
        ("json.match_schema({}, input)", lambda: {"$ref": "#/definitions/d0", "definitions": DOUBLING}),
        ("json.match_schema({}, input)", lambda: {"$ref": "#"}),
        ("graph.reachable_paths(input, [`a`])", lambda: dict.fromkeys(LETTERS, LETTERS)),
        ("strings.render_template(input, {})", lambda: "{{range 9999999999}}{{end}}"),
        (
            "strings.render_template(input, {})",
            lambda: '{{define "a"}}{{template "a"}}{{end}}{{template "a"}}',
        ),
        (
            "strings.render_template(input, {})",
            lambda: '{{$x := "a"}}{{range 60}}{{$x = print $x $x}}{{end}}',
        ),
        ("regex.globs_match(input[0], input[1])", lambda: ["a*b*" * 900 + "c*d", ".*a" * 900 + "e*"]),
        ("rego.parse_module(`a`, input)", lambda: "package a\n" + "p := 1\n" * 20_000),
        ("crypto.x509.parse_and_verify_certificates(input)", lambda: certificate("root", "root", CA) * 500),
        (
            "graph.reachable(input, [`0`])",
            lambda: dict.fromkeys(NUMERALS, NUMERALS),
        ),
        ("strings.render_template(input[0], input[1])", lambda: ["{{print" + " ." * 9999 + "}}", LONG]),
        (
            "strings.render_template(input[0], input[1])",
            lambda: ['{{printf "' + "%[1]s" * 2000 + '" .a}}', LONG],
        ),
        (
            "strings.render_template(input[0], input[1])",
            lambda: ["{{range 999}}{{$x := slice $.a 1}}{{end}}", {"a": [True] * 9999}],
        ),
        ("strings.render_template(input, {})", lambda: "{{$a := 1}}" * 20_000),
        (
            "json.match_schema(input[0], input[1])",
            lambda: [{"a" * 999_999: 1}, {"patternProperties": {f"b{at}": {} for at in range(99)}}],
        ),
        (
            "io.jwt.verify_rs256(input[0], input[1])",
            lambda: [token("HS256"), json.dumps({"keys": [{}] * 999})],
        ),
    ],
)
def test_each_stays_within_the_budget(call, given):
    with pytest.raises(BudgetExceeded):
        evaluate(f"p := {call}", given=given())
