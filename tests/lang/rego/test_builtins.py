# ruff: noqa: E501 - the table has a case to a line
import pytest

from ostiary.lang.rego.builtins.registry import builtins, common_builtins
from ostiary.lang.rego.values import UNDEFINED, show
from tests.support.rego import evaluate

# Each line is a call, then its value.
CASES = r"""
abs(-1.5) => 1.5
ceil(1.2) => 2
floor(-1.2) => -2
round(-2.5) => -3
5.5 % 2 => undefined
{1} - 1 => undefined
numbers.range(3, 1) => [3, 2, 1]
numbers.range_step(0, 5, 2) => [0, 2, 4]
[bits.and(6, 3), bits.or(6, 3), bits.xor(6, 3), bits.lsh(1, 3), bits.rsh(8, 2), bits.negate(1)] => [2, 7, 5, 8, 2, -2]
count("héj") => 3
count(1) => undefined
sum({1, 2.5}) => 3.5
sum([1, "a"]) => undefined
product([2, 3]) => 6
max([]) => undefined
[max({1, "a"}), min([2, 1])] => ["a", 1]
sort({3, 1}) => [1, 3]
[all([true, 1]), any([false, true]), all([])] => [false, true, true]
array.concat([1], [2]) => [1, 2]
array.slice([1, 2, 3], -1, 2) => [1, 2]
array.reverse([1, 2]) => [2, 1]
array.flatten([[1], 2, [[3]]]) => [1, 2, [3]]
[intersection({{1, 2}, {2}}), union({{1}, {2}}), set_diff({1, 2}, {1})] => [{2}, {1, 2}, {2}]
graph.reachable_paths({"a": ["b", "c"], "b": ["a"], "c": []}, {"a"}) => {["a", "b"], ["a", "c"]}
graph.reachable({"a": ["b"], "b": {"a"}, "c": []}, ["a"]) => {"a", "b"}
[cast_array({1}), cast_set([1, 1]), cast_string("a"), cast_boolean(true), cast_null(null)] => [[1], {1}, "a", true, null]
cast_object([]) => undefined
object.get({"a": false}, "a", 1) => false
object.get({"a": [{"b": 2}]}, ["a", 0, "b"], 1) => 2
object.get([1], 0, 1) => undefined
object.keys({"a": 1, 2: 2}) => {2, "a"}
[object.remove({"a": 1, "b": 2}, {"a"}), object.filter({"a": 1, "b": 2}, {"a": 0})] => [{"b": 2}, {"a": 1}]
object.union({"a": {"x": 1}, "b": 1}, {"a": {"y": 2}, "b": {}}) => {"a": {"x": 1, "y": 2}, "b": {}}
object.union_n([{"a": 1}, {"a": 2}]) => {"a": 2}
[object.subset({"a": {"b": 1, "c": 2}}, {"a": {"b": 1}}), object.subset([1, 2, 3], [1, 3])] => [true, false]
json.filter({"a": {"b": 1, "c": 2}, "d": 3}, ["a/b"]) => {"a": {"b": 1}}
json.remove({"a": [1, 2], "d": 3}, {"/a/0", ["d"]}) => {"a": [2]}
json.patch({"a": {}}, [{"op": "add", "path": "a/b", "value": 1}]) => {"a": {"b": 1}}
concat(", ", {"b", "a"}) => "a, b"
concat(",", [1]) => undefined
[contains("abc", "b"), startswith("abc", "b"), endswith("abc", "c")] => [true, false, true]
format_int(255.9, 16) => "ff"
[indexof("héj", "j"), indexof("a", "b"), indexof_n("aaa", "aa")] => [2, -1, [0, 1]]
[lower("AÉ"), upper("aß")] => ["aé", "Aß"]
[replace("aba", "a", ""), split("a,b", ","), split("ab", "")] => ["b", ["a", "b"], ["a", "b"]]
[substring("abcd", 1, 2), substring("abcd", 2, -1), substring("a", 5, 1)] => ["bc", "cd", ""]
substring("abcd", -1, 2) => undefined
[trim("-a-", "-"), trim_left("-a-", "-"), trim_right("-a-", "-"), trim_space(" a ")] => ["a", "a-", "-a", "a"]
[trim_prefix("aab", "a"), trim_suffix("abb", "b")] => ["ab", "ab"]
[strings.any_prefix_match(["ab"], {"x", "a"}), strings.any_suffix_match("ab", "a")] => [true, false]
[strings.count("aaa", "a"), strings.reverse("ab"), strings.replace_n({"a": "b", "b": "a"}, "ab")] => [3, "ba", "ba"]
sprintf("%v %v %v %v %v", ["a", 1.5, {"b", 1}, {"k": [null]}, true]) => "a 1.5 {1, \"b\"} {\"k\": [null]} true"
sprintf("%05d|%-4s|%.2f|%x|%q|%%", [-42, "a", 1.256, 255, "b"]) => "-0042|a   |1.26|ff|\"b\"|%"
sprintf("%d %s", ["a"]) => "%!d(string=a) %!s(MISSING)"
sprintf("%[2]v %[1]v", [1, 2]) => "2 1"
sprintf("a", [1]) => "a%!(EXTRA int=1)"
[regex.match("^a+$", "aa"), re_match("^a$", "a\n"), regex.is_valid("(")] => [true, false, false]
regex.match("(", "a") => undefined
[regex.split(",\\s*", "a, b,"), regex.split("", "ab")] => [["a", "b", ""], ["a", "b"]]
regex.find_n("[0-9]", "1a2b3", 2) => ["1", "2"]
regex.find_all_string_submatch_n("(a)(x)?", "aa", -1) => [["a", "a", ""], ["a", "a", ""]]
regex.replace("a-b", "(?P<x>a)-(b)", "$2${x}$$$9") => "ba$"
regex.template_match("urn:a.b:{[0-9]{2}}", "urn:a.b:12", "{", "}") => true
[glob.match("*.b", [], "a.b"), glob.match("*.b", [], "a.a.b"), glob.match("*.b", null, "a.a.b")] => [true, false, true]
[glob.match("a/**", ["/"], "a/b/c"), glob.match("{c,b}[!x-z]?", [], "bat"), glob.match("[a-c]", [], "-")] => [true, true, false]
glob.quote_meta("*.a") => "\\*.a"
[type_name({1}), type_name(1.5), is_object({1}), is_set({1}), is_number(true)] => ["set", "number", false, true, false]
[is_array([]), is_string(""), is_boolean(0), is_null(null), trace("a")] => [true, true, false, true, true]
[to_number("1e3"), to_number("-.5"), to_number(true), to_number(null)] => [1000, -0.5, 1, 0]
to_number("1_0") => undefined
[units.parse("100m"), units.parse("1M"), units.parse("2Ki"), units.parse("1e3")] => [0.1, 1000000, 2048, 1000]
[units.parse_bytes("1.5KiB"), units.parse_bytes("1mb"), units.parse_bytes("1Gi")] => [1536, 1000000, 1073741824]
units.parse_bytes("1 GB") => undefined
[semver.compare("1.0.0-rc.1", "1.0.0"), semver.compare("1.10.0", "1.9.0"), semver.is_valid("1.0")] => [-1, 1, false]
[base64.encode("a?>"), base64.decode("YQ=="), base64.is_valid("YQ")] => ["YT8+", "a", false]
[base64url.encode("a?>a"), base64url.encode_no_pad("a"), base64url.decode("YT8-YQ")] => ["YT8-YQ==", "YQ", "a?>a"]
[hex.encode("a"), hex.decode("6A")] => ["61", "j"]
[urlquery.encode("a b&"), urlquery.decode("a+b%26")] => ["a+b%26", "a b&"]
[urlquery.encode_object({"b": ["1", "2"], "a": "x"}), urlquery.decode_object("a=1&a=")] => ["a=x&b=1&b=2", {"a": ["1", ""]}]
json.marshal({"b": {2, 1}, "a": "<"}) => "{\"a\":\"\\u003c\",\"b\":[1,2]}"
json.unmarshal(`["a\ud800b", "\ud83d\ude00", "\\ud800"]`) => ["a�b", "😀", "\\ud800"]
[json.unmarshal("[1.0, null]"), json.is_valid("null"), json.is_valid("NaN")] => [[1, null], true, false]
[yaml.marshal({"a": [1]}), yaml.unmarshal("a: yes"), yaml.is_valid("a: [")] => ["a:\n- 1\n", {"a": true}, false]
[crypto.md5(""), substring(crypto.sha1(""), 0, 8), substring(crypto.sha256(""), 0, 8)] => ["d41d8cd98f00b204e9800998ecf8427e", "da39a3ee", "e3b0c442"]
time.now_ns() => 1700000000000000000
time.parse_rfc3339_ns("1970-01-01T01:00:01.000000002+01:00") => 1000000002
[time.parse_ns("2006-01-02", "1970-01-02"), time.parse_duration_ns("1m")] => [86400000000000, 60000000000]
[time.date(0), time.clock([0, "Asia/Tokyo"]), time.weekday(0)] => [[1970, 1, 1], [9, 0, 0], "Thursday"]
time.date([0, "Nowhere"]) => undefined
time.date(time.add_date(time.parse_ns("2006-01-02", "2021-01-31"), 0, 1, 0)) => [2021, 3, 3]
time.diff(0, time.parse_rfc3339_ns("1971-03-02T00:00:05Z")) => [1, 2, 1, 0, 0, 5]
time.format([0, "UTC", "__2 002"]) => "  1 001"
[time.format(1500000000), time.format([0, "Asia/Tokyo", "Jan _2 3:04pm -07:00"])] => ["1970-01-01T00:00:01.5Z", "Jan  1 9:00am +09:00"]
[net.cidr_contains("10.0.0.0/8", "10.1.0.0/16"), net.cidr_overlap("10.0.0.0/8", "::1")] => [true, false]
[net.cidr_intersects("10.0.0.0/8", "10.1.0.1/16"), net.cidr_is_valid("10.0.0.1")] => [true, false]
[net.cidr_contains("10.0.0.0/8", "::ffff:10.0.0.1"), net.cidr_contains("::/0", "::1")] => [true, true]
net.cidr_contains("10.0.0.0/8", "10.0.0.0/255.0.0.0") => undefined
[semver.compare("v1.2.0", "1.10.0"), semver.is_valid("v22.04.0")] => [-1, true]
[time.parse_duration_ns("1d"), time.parse_duration_ns("1w")] => [86400000000000, 604800000000000]
sprintf("%v %.3d %q", [1000000.5, 1, "é\u0001"]) => "1.0000005e+06 001 \"é\\x01\""
json.marshal_with_options([1], {"indent": " ", "prefix": ">"}) => ">[\n> 1\n>]"
json.remove({"a": 1}, [""]) => {"a": 1}
json.remove({"a": 1}, [1]) => undefined
glob.match("a", ["ab"], "a") => undefined
[glob.match("a/**/b", ["/"], "a/b"), glob.match("a/*/b", ["/"], "a/b"), glob.match("{a", [], "a")] => [true, false, true]
urlquery.encode_object({"a": 1}) => undefined
urlquery.decode_object("a=1;b=2") => undefined
time.weekday(9223372036854775808) => undefined
to_number("1e999") => undefined
min({null, 1}) => 1
json.remove({"a": [1, 2]}, [["a", 0], ["a", "1"]]) => {"a": [1]}
sprintf("%05d %q %U", [true, 65, 65]) => "%!d(string=0true) 'A' U+0041"
set_diff(2, 1) => undefined
net.cidr_expand("10.0.0.0/31") => {"10.0.0.0", "10.0.0.1"}
net.cidr_merge(["10.0.0.0/25", "10.0.0.128/25"]) => {"10.0.0.0/24"}
net.cidr_contains_matches({"a": "10.0.0.0/8"}, ["11.0.0.1", ["10.0.0.1", "x"]]) => {["a", 1]}
"""


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_builtin(case):
    call, expected = case.split(" => ")
    value = evaluate(f"p := {call}")
    assert ("undefined" if value is UNDEFINED else show(value)) == expected


def test_every_named_builtin_has_a_case():
    operators = {"equal", "neq", "lt", "lte", "gt", "gte", "plus", "minus", "mul", "div", "rem", "and", "or"}
    named = [name for name in common_builtins() if name not in operators and not name.startswith("internal.")]
    assert [name for name in named if f"{name}(" not in CASES] == []


ODD_VALUES = ("null", "true", "-1", "1.5", '""', '"a"', "[]", '[1, ["a"]]', "{1}", '{1: {"a": 2}}')


@pytest.mark.parametrize("name", sorted(builtins().keys() - {"external_data", "http.send"}))
def test_no_argument_makes_a_builtin_raise(name):
    variables = [f"v{number}" for number in range(len(builtins()[name].types))]
    choices = "".join(f"some {variable} in [{', '.join(ODD_VALUES)}]; " for variable in variables)
    found = evaluate(f"p := [r | {choices}r := {name}({', '.join(variables)})]")
    assert len(found) <= len(ODD_VALUES) ** len(variables)
    assert show(found)
