"""Writes random CEL expressions about one document: mostly well typed, so that they get somewhere."""

import re

DOCUMENT = {
    "i": 3,
    "zero": 0,
    "one": 1,
    "big": 2**63 - 1,
    "least": -(2**63),
    "d": 2.5,
    "whole": 1.0,
    "s": "abc",
    "empty": "",
    "wide": "añ€😀b",
    "t": True,
    "f": False,
    "nul": None,
    "ints": [1, 0, -7],
    "words": ["a", "abc", "b"],
    "mixed": [1, "a", True, None, 1.0, [1], {"a": 1}],
    "none": [],
    "m": {"a": 1, "b": "x", "c": {"a": True}},
    "maps": [{"a": 1}, {"b": 2}, {"a": 0, "c": {"a": False}}],
}

LEAVES = {
    "bool": "true false o.t o.f o.m.c.a",
    "int": "0 1 -1 2 7 9223372036854775807 o.i o.zero o.one o.big o.least o.m.a",
    "uint": "0u 1u 5u 18446744073709551615u",
    "double": "0.0 1.0 -2.5 1e300 o.d o.whole",
    "string": "'' 'a' 'abc' '12' 'true' o.s o.empty o.wide o.m.b",
    "list": "[] [1,2] ['a','b'] [true] o.ints o.words o.mixed o.none o.maps",
    "map": "{} {'a':1} {1:'a',true:'b'} o.m o.m.c o",
    "time": "timestamp('2024-02-29T23:59:59Z') timestamp('1969-12-31T00:00:00.5Z')",
    "span": "duration('90m') duration('-1.5s')",
}
# Some arguments are forced to one type, where cel-go and the C++ implementation accept different ones.
FORMS = {
    "bool": """
        !BOOL; BOOL && BOOL; BOOL || BOOL; BOOL && BOOL || BOOL; BOOL || BOOL || BOOL; ANY == ANY; ANY != ANY
        INT == INT; STRING == STRING; INT < INT; INT >= DOUBLE; UINT > INT; STRING <= STRING; TIME < TIME
        ANY == 1; ANY == 0; ANY == true; ANY == null; 'a' in ANY
        ANY in LIST + []; STRING + '' in MAP; INT + 0 in MAP
        has(MAP.a); has(o.m.c) && o.m.c.a; !has(o.m.z) || o.m.z; has(o.m.a) && BOOL && has(o.m.a)
        STRING.startsWith(STRING); STRING.endsWith('c'); STRING.contains(STRING); STRING.matches('^a.*c$')
        LIST.all(VAR, BOOL); LIST.exists(VAR, BOOL); LIST.exists_one(VAR, BOOL); MAP.all(VAR, BOOL)
        o.maps.all(VAR, has(VAR.a) && VAR.a > 0 || BOOL); OPTIONAL.hasValue(); bool(STRING); type(ANY) == type(ANY)
    """,
    "int": """
        INT + INT; INT - INT; INT * INT; INT / INT; INT % INT; -INT; size(LIST); STRING.size(); size(MAP)
        int(DOUBLE * 1.0); int(STRING + ''); int(UINT + 0u); int(timestamp(TIME))
        TIME.getDayOfWeek(); TIME.getHours('-08:00')
        SPAN.getMinutes(); STRING.indexOf(STRING); math.abs(INT); math.bitShiftLeft(INT, INT); o.ints[INT]
    """,
    "uint": "UINT + UINT; UINT - UINT; UINT * UINT; UINT / UINT; UINT % UINT; uint(INT)",
    "double": "DOUBLE + DOUBLE; DOUBLE * DOUBLE; DOUBLE / DOUBLE; -DOUBLE; double(INT); math.round(DOUBLE)",
    "string": """
        STRING + STRING; string(INT + 0); string(!BOOL); string(UINT + 0u); STRING.upperAscii(); STRING.trim()
        STRING.replace('a', STRING); STRING.charAt(INT); o.words.join(STRING); string(bytes(STRING))
    """,
    "list": """
        [ANY]; [ANY, ANY]; [?OPTIONAL, ANY]; LIST + LIST; LIST.map(VAR, ANY); LIST.filter(VAR, BOOL)
        LIST.map(VAR, BOOL, ANY); STRING.split('b'); LIST.slice(INT, INT); LIST.reverse(); LIST.distinct()
    """,
    "map": "{'a': ANY}; {'a': ANY, 'b': ANY}; {STRING: ANY, 'a': INT}; {?'a': OPTIONAL}",
    "time": "TIME + SPAN; TIME - SPAN",
    "span": "SPAN + SPAN; TIME - TIME",
    "optional": """
        MAP.?a; MAP[?STRING]; LIST[?INT + 0]; o.?m.?c.?a; o.?z.a; o.m.?c.a; optional.of(ANY); optional.none()
        OPTIONAL.or(OPTIONAL); OPTIONAL.optMap(VAR, ANY); optional.ofNonZeroValue(ANY)
    """,
}
OF_ANY_TYPE = (
    "BOOL ? SAME : SAME; cel.bind(VAR, ANY, SAME); OPTIONAL.orValue(SAME); MAP.a; MAP[STRING]; LIST[INT]"
)
HOLE = re.compile(r"\b(?:BOOL|U?INT|DOUBLE|STRING|LIST|MAP|TIME|SPAN|OPTIONAL|ANY|SAME)\b")


def forms(text):
    return [form.strip() for form in re.split("[;\n]", text) if form.strip()]


def expression(random, kind="any", depth=3, names=()):
    """Each part is wrapped in `dyn`, so that a wrong type is an error at run time, not at load."""
    if kind == "any" or (kind != "optional" and random.random() < 0.04):
        kind = random.choice(list(LEAVES))
    if kind != "optional" and (depth <= 0 or random.random() < 0.15):
        odd = random.random()
        if names and odd < 0.3:
            return random.choice(names)
        return random.choice(["o.missing", "o.nul"] if odd > 0.96 else LEAVES[kind].split())
    if depth < -1:
        return "optional.none()"
    general = kind != "optional" and random.random() < 0.15
    form = random.choice(forms(OF_ANY_TYPE if general else FORMS[kind]))
    name = random.choice("xy")
    binder = form.find("VAR")

    def fill(hole):
        is_bound = 0 <= binder < hole.start() and not (form.startswith("cel.bind") and hole[0] == "ANY")
        wanted = kind if hole[0] == "SAME" else hole[0].lower()
        part = expression(random, wanted, depth - 1, (*names, name) if is_bound else names)
        return part if wanted == "optional" else f"dyn({part})" if random.random() < 0.5 else f"({part})"

    return HOLE.sub(fill, form).replace("VAR", name)
