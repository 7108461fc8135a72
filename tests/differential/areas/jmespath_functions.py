"""Every JMESPath function of Kyverno's, on good values, odd ones, ones of another type and missing ones."""

import json

from ostiary.lang.jmespath.functions.catalog import FUNCTIONS
from tests.differential.comparison import Comparison
from tests.differential.jmespath_values import ERROR, holder, values_of

ABSENT = object()
# fmt: off
TEXT = ["", "a", "abc", "ABC", "a,b,,c", " a b ", "aaa", "b-12", "é", "Straße", "ǅİ", "日本語", "a\nb", "<&>", "*"]
NUMBER = [0, 1, 2, -1, 3, 10, 0.5, 2.5, -2.5, 0.1, 1.005, 1234.5678, 100, 16777217, 1e15, 1e-7]
QUANTITY = ["1", "0", "2", "1.5", "100m", "250m", "1Gi", "512Mi", "1G", "3k", "1e3", "-1Ki", "0.1", "5m", "1.5Gi"]
DURATION = ["1h", "30s", "1h30m", "1.5h", "-10s", "0s", "100ms", "24h", "7ns", "1d", "10"]
AMOUNT = [*NUMBER[:12], *QUANTITY, *DURATION, "abc", ""]
TIME = [
    "2024-01-31T10:20:30Z", "2024-02-29T23:59:59+02:00", "2024-01-31T10:20:30.5Z", "1969-12-31T23:59:59-08:30",
    "2024-01-31T10:20:30.123456789Z", "2024-01-31T12:20:30+02:00", "2023-02-29T00:00:00Z", "2024-01-31",
    "2024-01-31T1:20:30Z", "2024-01-31t10:20:30z", "2024-01-31T24:00:00Z", "0001-01-01T00:00:00Z", "soon",
]
LAYOUT_AND_TIME = [
    ("2006-01-02", "2024-01-31"),
    ("20060102", "20240131"),
    ("Mon Jan 02 2006 15:04:05 -0700", "Wed Jan 31 2024 10:20:30 +0100"),
    ("Jan _2 15:04:05 2006", "Feb  3 04:05:06 2024"),
    ("02/01/06 03:04PM", "31/01/24 12:20AM"),
    ("02/01/06 03:04PM", "31/01/24 13:20PM"),
    ("2006-01-02 MST", "2024-01-31 CET"),
    ("2006-002", "2023-366"),
    ("2006-01-02T15:04:05.000Z07:00", "2024-01-31T10:20:30.120Z"),
    ("2006-01-02T15:04:05.000Z07:00", "2024-01-31T10:20:30Z"),
    ("1702691171", "1702691171"),
    ("15:04", "10:20"),
    ("", "2024-01-31T10:20:30Z"),
]
LAYOUT, WRITTEN_TIME = map(list, zip(*LAYOUT_AND_TIME, strict=True))
REGEX = ["a", "^a+$", "", "(a)(b)?", "[0-9]+", "\\d*", "(?i)abc", ".", "\\b", "(?P<x>a)", "(", "a(?=b)", "\\pL"]
REPLACEMENT = ["", "x", "$1", "${1}x", "$1x", "$x", "$$", "$", "${", "\\1", "$0$0", 1.5]
NO_VERSION = ["1.2.3-01", "v1.2.3", "1.2", "01.2.3", "nightly", "a"]
VERSION = ["1.2.3", "1.2.4", "2.0.0", "0.0.0", "1.2.3-rc.1", "1.2.3+b", *NO_VERSION]
RANGE = [
    "1.2.3", ">1.2.3", ">=1.2.3 <2.0.0", "<1.0.0 || >=2.0.0", "!1.2.3", "!=1.2.4", "==1.2.3", "> 1.2.0", "1.x",
    "1.2.x", "<=1.2.x", ">1.x", "<1.x.x", "!1.x", ">=1.2.3-rc.0", "", "||", "~1.2.3", "^1.2.3", ">=1.2", "*",
]
LIST = [[], [1], [3, 1, 2], [0.1, 0.2], ["b", "a"], ["a", 1], [None], [True], ["1Gi", "1Mi"], ["1h", "1s"], ["é", "z"]]
OBJECT = [{}, {"a": 1}, {"a": "1"}, {"a": 1, "b": "x"}, {"a": None}, {"b": "x"}]
ROWS = [
    [], [{"a": 2}, {"a": 1}], [{"a": "b"}, {"a": "a"}, {"a": "b", "b": 1}], [{"a": 1}, {"a": "a"}],
    [{"a": 1}, {}], [{}],
]
NUMERAL = ["1", "-1.5", "1e3", "+1", ".5", "5.", " 1", "0x10", "1_000", "01", "", "abc", "1e999", "0x1p4"]
JSON = ['{"a": [1, 2.0]}', "1", '"a"', "null", "", "{", "[1,]", " true ", '{"a":1,"a":2}', "1e2", "01", "NaN", "1 2"]
YAML = [
    *JSON, "a: 1", "- a\n- b", "a: yes", "a: 010", "a: 2024-01-31", "1: a", "a: 1\n---\nb: 2", "a: [", "~",
    "a: &x 1\nb: *x",
]
BASE64 = ["", "YQ==", "YQ", "YWJj", "YW\nJj", "YQ==YQ==", "!", "YR==", "w6k=", "YQ= =", "Pz8_"]
PATH = ["", "/", "//a", "a/../..", "/../a", "a/./b/", "./", "a//b", "C:\\a\\..\\b"]
IMAGE = [
    "nginx", "nginx:1", "a/b", "a.example/b", "localhost/a", "a:5000/b:1", f"a@sha256:{'0' * 64}",
    f"a:1@sha256:{'0' * 64}", "A", "", "a:", "docker.io/library/a",
]
# Only addresses: the program would look a name up.
URL = [
    *(f"http://{host}/a" for host in ("10.0.0.1", "192.0.2.1:80", "127.0.0.1", "[::1]", "[fd00::1]", "172.32.0.1")),
    "http://u:p@192.168.0.1", "http://[::ffff:10.0.0.1]", "10.0.0.1", "", "http://[", "http://10.0.0.1:x",
]
ANYTHING = [None, True, 1, "a", ["a"], {"a": 1}, ABSENT]
EVERYTHING = [*TEXT, *NUMBER, *LIST, *OBJECT, False]
SCALAR = ["a", "b", "", 1, True, None]

# fmt: on
# A list is the values of an argument, and a string is the argument as written.
ARGUMENTS = {
    **dict.fromkeys(("abs", "ceil", "floor"), (NUMBER,)),
    **dict.fromkeys(("avg", "max", "min", "sort", "sum"), (LIST,)),
    **dict.fromkeys(("length", "reverse", "to_array", "to_string", "type"), (EVERYTHING,)),
    **dict.fromkeys(("keys", "values"), (OBJECT,)),
    **dict.fromkeys(("max_by", "min_by", "sort_by"), (ROWS, "&a")),
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "modulo"), (AMOUNT, AMOUNT)),
    **dict.fromkeys(
        ("to_upper", "to_lower", "base64_encode", "md5", "sha1", "sha256", "x509_decode"), (TEXT,)
    ),
    **dict.fromkeys(("compare", "starts_with", "ends_with", "split", "trim", "trim_prefix"), (TEXT, TEXT)),
    **dict.fromkeys(("regex_replace_all", "regex_replace_all_literal"), (REGEX, TEXT + NUMBER, REPLACEMENT)),
    **dict.fromkeys(("merge", "label_match"), (OBJECT, OBJECT)),
    **dict.fromkeys(("time_before", "time_after", "time_diff"), (TIME, TIME)),
    **dict.fromkeys(("time_add", "time_truncate"), (TIME, DURATION)),
    **dict.fromkeys(("time_utc", "time_to_cron"), (TIME,)),
    **dict.fromkeys(("time_now", "time_now_utc"), ()),
    "equal_fold": (["straße", "STRASSE", "STRAẞE", "k", "K", "s", "\u017f", "İ", "i"],) * 2,
    "contains": (TEXT + LIST, SCALAR),
    "join": (TEXT, LIST),
    "map": ("&a", ROWS),
    "not_null": (SCALAR, SCALAR),
    "to_number": (NUMERAL,),
    "round": (NUMBER, [0, 1, 2, 3, -1, 1.5]),
    "replace": (TEXT, ["", "a", ","], TEXT, [0, 1, 2, -1, 1.5]),
    "replace_all": (TEXT, ["", "a", ","], TEXT),
    "truncate": (TEXT, NUMBER),
    "regex_match": (REGEX, TEXT + NUMBER),
    "pattern_match": (["*", "", "?", "a*", "*c", "a?c", "1*", "???", "*.5", "16777217"], TEXT + NUMBER),
    "to_boolean": (["true", "True", "FALSE", "1", "t", "yes", "", " true"],),
    "path_canonicalize": (PATH,),
    "semver_compare": (VERSION, RANGE),
    "random": (["a", "a{3}", "[b]c", "", "("],),
    "image_normalize": (IMAGE,),
    "is_external_url": (URL,),
    "base64_decode": (BASE64,),
    "parse_json": (JSON,),
    "parse_yaml": (YAML,),
    "lookup": (LIST + OBJECT, ["a", "z", "", "0", 0, 1, -1, 9, 0.5]),
    "items": (LIST + OBJECT, ["k", "v"], ["v", ""]),
    "object_from_lists": (LIST, LIST),
    "time_between": (TIME[:6], TIME[:7], TIME[:7]),
    "time_parse": (LAYOUT, WRITTEN_TIME),
    "time_since": (["", "2006-01-02"], TIME, TIME),
}
# Go's order of keys is random, and the present moves.
WRAPPERS = {
    "keys": "sort({})",
    "values": "sort(map(&to_string(@), {}))",
    **dict.fromkeys(("time_now", "time_now_utc"), "time_after({}, '2024-01-01T00:00:00Z')"),
}
AS_TEXT = ("regex_match", "regex_replace_all", "regex_replace_all_literal", "pattern_match")
KEEP_THEIR_TYPES = ("merge", "contains")  # The program panics on others.


def calls(rng, long):
    for name in FUNCTIONS:
        pools = ARGUMENTS[name]
        for _ in range((1, 40, 300 if AMOUNT in pools else 110, 110, 110)[len(pools)] if long else 4):
            arguments = [pool if isinstance(pool, str) else [rng.choice(pool)] for pool in pools]
            if pools and name not in KEEP_THEIR_TYPES and rng.random() < 0.15:
                arguments[rng.randrange(len(pools))] = [rng.choice(ANYTHING)]
            yield name, arguments
    yield from (("time_parse", [[layout], [text]]) for layout, text in LAYOUT_AND_TIME)


def compare(rng, long):
    stored, cases = {}, {}

    def written(argument):
        if isinstance(argument, str):
            return argument
        if argument[0] is ABSENT:
            return "request.object.none"
        return f"request.object.given[{stored.setdefault(json.dumps(argument[0]), len(stored))}]"

    for name, arguments in calls(rng, long):
        expression = WRAPPERS.get(name, "{}").format(f"{name}({', '.join(map(written, arguments))})")
        cases[expression] = name, [each if isinstance(each, str) else _given(each[0]) for each in arguments]
    resource = holder("values", given=list(map(json.loads, stored)))
    for expression, _, theirs, ours in values_of(list(cases), [resource]):
        name, arguments = cases[expression]
        case = f"{name}({json.dumps(arguments, ensure_ascii=False)[1:-1]})"
        yield Comparison(case, theirs, ours, known(name, arguments, theirs, ours))


def _given(value):
    return None if value is ABSENT else value


def known(name, arguments, theirs, ours):
    first = arguments[0] if arguments else None
    if ours == ERROR and name == "semver_compare" and first in NO_VERSION:
        return "semver-not-a-version"
    if name == "semver_compare" and arguments[1] == "!1.x" and (theirs, ours) == ([False], [True]):
        return "semver-negated-wildcard"
    if name == "sum" and ours == ERROR and theirs == first:
        return "sum-of-one-item"
    if name in ("sum", "avg") and first == [] and theirs == ERROR:
        return "sum-of-nothing"
    if name in AS_TEXT and ERROR not in (theirs, ours) and any(map(_needs_a_double, arguments)):
        return "number-as-text"
    if name == "time_parse" and first == "20060102" and str(theirs).startswith("['1970-"):
        return "time-layout-of-digits"
    if name.startswith("time_") and str(theirs).startswith("['0000-"):
        return "year-zero"
    return ""


def _needs_a_double(value):
    return type(value) in (int, float) and float(f"{value:.7g}") != value
