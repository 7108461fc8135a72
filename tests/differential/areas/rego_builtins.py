"""Every Rego built-in that we have, on good values, odd ones and ones of another type, against `opa`."""

import math

from ostiary.lang.rego.builtins.registry import common_builtins
from ostiary.lang.rego.values import key_of, make_set, show
from tests.differential.areas import jmespath_functions as shared
from tests.differential.comparison import Comparison
from tests.differential.rego_values import opa_values, our_value

# fmt: off
TEXT = [*shared.TEXT, "a.b", "a/b", "\t a\n", "a+b c%", "1"]
WHOLE = [0, 1, 2, 3, -1, -7, 8, 10, 16, 64]
NUMBER = [*WHOLE, 0.5, 2.5, -2.5, 0.1, 1.005, 1234.5678, 2**53 + 1, 1e-7]
ARRAY = [*shared.LIST, [[1], [2, [3]]], [1, 1.5, "a", None, {}], [True, False], ["a", "b"], [1, 2]]
SET = list(map(make_set, ARRAY))
OBJECT = [*shared.OBJECT, {"a": {"b": 1, "c": [1, {"d": 2}]}}, {"a": {"b": 2}}, {"a/b": 1}, {key_of(1): "a"}]
KEYS = [[], ["a"], ["a", "b"], make_set(["a"]), {"b": 0}, [1]]
PATHS = [
    [], ["a"], ["a/b"], ["/a/b", "b"], [["a", "c", 1]], ["a/c/0"], ["a/c/1/d"], ["a~1b"], [""], ["/"], ["a/"],
    ["z"], ["a/z"], ["a/b/z"], make_set(["a", "a/b"]), [1], [[]],
]
PATCHES = [
    [{"op": op, "path": path, "value": 1, "from": "/a"}]
    for op in ("add", "remove", "replace", "move", "copy", "test", "other")
    for path in ("/a", "b", "/a/c/0", "/a/c/-", "/a/c/9", "", ["a", "b"], "/z/y")
    if path or op not in ("remove", "move")  # The program panics when the whole document is removed.
]
GLOB = [
    "*", "**", "a*", "*b", "a.*", "a/*/b", "a/**/b", "a/**", "**/b", "**.b", "a.**.b", "?", "a?b", "[ab]", "[!a]",
    "[a-c]*", "{a,b}", "{a*,*b}", "a{,.b}", "\\*", "", "[", "{a", "a*a", "*a*", "*.*", "**a**", "a/*/*", "???",
]
GLOBBED = ["", "a", "b", "aa", "ab", "a.b", "a/b", "a//b", "a/x/b", "a/x/y/b", "a.x.b", "a.x.y.b", "*", "é", "a/"]
FORMAT = [
    "%v", "%s", "%d", "%q", "%5v|", "%-5v|", "%05d", "%x", "%f", "%.2f", "%8.3f", "%e", "%g", "%t", "%v %v", "", "%",
    "%%", "%+d", "%T", "%[2]v", "%.2s", "%b", "%o", "%c", "%U", "%#v", "%+v", "%05s",
]
FORMATTED = [[each] for each in ("a", "é\n", 1, -7, 65, 2.5, 1e-7, 2**40, True, None, ["a"], {"a": 1}, SET[4])]
UNITS = [*shared.QUANTITY, "1KB", "1kib", "1mi", "1M", "10b", "1 G", "", "G", "1e", "1E", "1Ei", '"1K"', "1.2.3", "+1"]
CIDR = [
    "10.0.0.0/8", "10.1.0.0/16", "10.1.2.3/30", "10.1.2.3", "192.168.0.0/24", "192.168.1.0/24", "0.0.0.0/0", "::/0",
    "fd00::/8", "fd00::1", "::ffff:10.0.0.1", "10.0.0.0/33", "10.0.0.0/08", "010.0.0.0/8", "10.0.0/8", "",
]
CIDRS = [[], CIDR[:2], CIDR[3:6], make_set(CIDR[4:6]), [CIDR[8], CIDR[0]], ["x"]]
NANOSECONDS = [0, 1706696430123456789, -1, 1709251199000000000, 951782400000000000, 2**63, 1.5]
MOMENT = [*NANOSECONDS, *([NANOSECONDS[1], zone] for zone in ("", "UTC", "Europe/Paris", "Nowhere")), [0], []]
# fmt: on
ANYTHING = [None, True, False, 1, 1.5, "a", ["a"], {"a": 1}, make_set([1])]
EVERYTHING = [*ANYTHING, *TEXT[:6], *NUMBER, *ARRAY, *SET[:6], *OBJECT]
COLLECTION = ARRAY + SET

_GROUPS = {
    "equal neq lt lte gt gte internal.member_2": (EVERYTHING, EVERYTHING),
    "plus minus mul div rem": (NUMBER, NUMBER),
    "and or set_diff": (SET, SET),
    "abs ceil floor round bits.negate": (NUMBER,),
    "numbers.range bits.and bits.or bits.xor bits.lsh bits.rsh": (WHOLE, WHOLE),
    "numbers.range_step": (WHOLE, WHOLE, WHOLE),
    "sum product max min sort all any array.reverse array.flatten cast_array cast_set": (COLLECTION,),
    "array.concat": (ARRAY, ARRAY),
    "array.slice": (ARRAY, WHOLE, WHOLE),
    "intersection union": ([make_set(SET[at : at + size]) for at in (1, 2, 4) for size in (0, 1, 2)],),
    "graph.reachable graph.reachable_paths": (
        [{"a": ["b"], "b": make_set(["a", "c"])}, {"a": None}, {"a": ["z"]}, {}],
        KEYS,
    ),
    "object.get": (OBJECT, ["a", "z", 1, [], ["a", "b"], ["a", "c", 1, "d"], ["a", "c", "0"]], ANYTHING),
    "object.remove object.filter": (OBJECT, KEYS),
    "object.union": (OBJECT, OBJECT),
    "object.union_n": ([OBJECT[at : at + 3] for at in range(11)] + [[OBJECT[6], OBJECT[1], OBJECT[7]]],),
    "object.subset": (OBJECT + COLLECTION,) * 2,
    "json.filter json.remove": (OBJECT[5:9], PATHS),
    "json.patch": (OBJECT[5:8], PATCHES),
    "concat": (TEXT, COLLECTION),
    "contains startswith endswith indexof indexof_n split strings.count": (TEXT, TEXT[:5] + TEXT[8:9]),
    "trim trim_left trim_right trim_prefix trim_suffix": (TEXT, TEXT),
    "lower upper trim_space strings.reverse glob.quote_meta crypto.md5 crypto.sha1 crypto.sha256": (TEXT,),
    "base64.encode base64url.encode base64url.encode_no_pad hex.encode urlquery.encode trace": (TEXT,),
    "replace": (TEXT, ["", "a", ","], TEXT),
    "substring": (TEXT, WHOLE, WHOLE),
    "format_int": (NUMBER, WHOLE),
    "sprintf": (FORMAT, [*FORMATTED, [], ["a", 1]]),
    "strings.any_prefix_match strings.any_suffix_match": (TEXT[:6] + COLLECTION,) * 2,
    "strings.replace_n": ([{}, {"a": "b", "b": "a"}, {"a": "1", "ab": "2"}, {"": "-"}, {"a": 1}], TEXT),
    "regex.match re_match regex.split": (shared.REGEX, TEXT),
    "regex.is_valid": (shared.REGEX + GLOB,),
    "regex.find_n regex.find_all_string_submatch_n": (shared.REGEX, TEXT, [-1, 0, 1, 2]),
    "regex.replace": (TEXT, shared.REGEX, shared.REPLACEMENT),
    "regex.template_match": (
        ["a{.*}", "a.{b|c}", "{a{2}}", "ab", "{a", "a}", "{(}"],
        GLOBBED,
        ["{"],
        ["}", "}}"],
    ),
    "glob.match": (GLOB, [[], None, ["/"], [".", "/"], ["ab"]], GLOBBED),
    "to_number": (shared.NUMERAL + ANYTHING + ["Inf", "nan"],),
    "units.parse units.parse_bytes": (UNITS,),
    "semver.compare": (shared.VERSION, shared.VERSION),
    "semver.is_valid": (shared.VERSION,),
    "base64.decode base64.is_valid base64url.decode": (shared.BASE64,),
    "hex.decode": (["", "61", "6", "C3a9", "zz", "6 1"],),
    "urlquery.decode urlquery.decode_object": (["", "a=1&a=2", "a", "a+b=%C3%A9", "%zz", "a=1;b=2", "=1&&"],),
    "urlquery.encode_object": ([*OBJECT, {"a": ["x y", "&"], "b": make_set(["z"])}],),
    "json.unmarshal json.is_valid": (shared.JSON,),
    "yaml.unmarshal yaml.is_valid": (shared.YAML,),
    "json.marshal_with_options": (
        EVERYTHING,
        [{}, {"pretty": False}, {"indent": " "}, {"prefix": ">"}, {"a": 1}],
    ),
    "time.parse_ns": (shared.LAYOUT[:4] + shared.LAYOUT[-5:] + ["RFC3339"], shared.WRITTEN_TIME),
    "time.parse_rfc3339_ns": (shared.TIME,),
    "time.parse_duration_ns": (shared.DURATION,),
    "time.date time.clock time.weekday": (MOMENT,),
    "time.format": (
        MOMENT + [[NANOSECONDS[1], "Europe/Paris", each] for each in (*shared.LAYOUT, "RFC822")],
    ),
    "time.add_date": (NANOSECONDS, WHOLE, WHOLE, WHOLE),
    "time.diff": (MOMENT, MOMENT),
    "net.cidr_contains net.cidr_intersects": (CIDR, CIDR),
    "net.cidr_contains_matches": (CIDRS + CIDR[:2], CIDRS + CIDR[2:4]),
    "net.cidr_is_valid": (CIDR,),
    "net.cidr_expand": (["10.1.2.3/30", "10.1.2.3/32", "fd00::/127", "10.1.2.3", "x"],),
    "net.cidr_merge": (CIDRS,),
}
ARGUMENTS = {name: pools for names, pools in _GROUPS.items() for name in names.split()}
# The first moves, v0 has no syntax for the second, and `opa` has dropped the third.
LEFT_OUT = ("time.now_ns", "internal.template_string", "net.cidr_overlap")


ODD_TEXTS = {
    *(("regex.template_match", template) for template in ("{a", "a}")),
    *(("to_number", numeral) for numeral in ("0x1p4", "1_000")),
    ("base64url.decode", "YW\nJj"),
}


def calls(rng, long):
    for name, builtin in common_builtins().items():
        pools = ARGUMENTS.get(name) or (EVERYTHING,) * len(builtin.types)
        count = (900 if name in ("glob.match", "sprintf") else 60 * len(pools)) if long else 10
        made = {}
        for _ in range(0 if name in LEFT_OUT else count):
            arguments = [rng.choice(pool) for pool in pools]
            if rng.random() < 0.1:
                arguments[rng.randrange(len(pools))] = rng.choice(ANYTHING)
            made[show(arguments)] = arguments
        if made:
            yield name, list(made.values())


def function_of(name, arity):
    """The arguments pass through `object.get`, which hides their types from OPA's type checker."""
    arguments = ", ".join(f'object.get({{"a": given[{at}]}}, "a", 0)' for at in range(arity))
    tidied = " * 1" if name == "to_number" else ""  # OPA keeps `.5` as written, and then cannot print it.
    return f"f(given) = [[type_name(x), x] | x := {name}({arguments}){tidied}]"


def compare(rng, long):
    return compare_calls(list(calls(rng, long)), known)


def compare_calls(cases, known):
    modules = [
        f"package b{at}\n{function_of(name, len(given[0]))}\np := [{', '.join(f'f({show(each)})' for each in given)}]"
        for at, (name, given) in enumerate(cases)
    ]
    answers = opa_values(modules, [(f"data.b{at}.p", None) for at in range(len(cases))])
    for (name, given), answer in zip(cases, answers, strict=True):
        assert isinstance(answer, list), f"{name} stopped the program"
        module = f"package b\n{function_of(name, len(given[0]))}\np := f(input)"
        for arguments, theirs in zip(given, answer[0], strict=True):
            (ours,) = our_value([module], "p", arguments)
            case = f"{name}({show(arguments)[1:-1]})"
            yield Comparison(case, theirs, ours, known(name, arguments, theirs, ours))


def known(name, arguments, theirs, ours):
    if name in ("replace", "strings.replace_n") and "\ufffd" in str(theirs):
        return "rego-split-letters"
    if name == "net.cidr_merge" and "10.1.2.3/8" in str(theirs):
        return "rego-merged-address"
    if name.endswith(("marshal", "marshal_with_options")) and 1e-7 in arguments:
        return "rego-number-text"
    if name in ("plus", "minus", "mul", "div") and 2**53 + 1 in arguments and _are_close(theirs, ours):
        return "rego-precision"
    if name == "glob.match" and theirs == [["boolean", True]]:
        glob, delimiters, text = arguments
        if (glob in ("?", "[!a]") and text == "") or (glob == "???" and delimiters == [".", "/"]):
            return "rego-glob-one-character"
    if name == "sprintf" and arguments[:2] in (["%b", [2.5]], ["%b", [1e-7]]):
        return "rego-odd-text"
    if any((name, each) in ODD_TEXTS for each in arguments[:1] if isinstance(each, str)):
        return "rego-odd-text"
    return ""


def _are_close(theirs, ours):
    return bool(theirs and ours) and math.isclose(theirs[0][1], ours[0][1], rel_tol=1e-15)
