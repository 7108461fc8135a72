"""Builds the CEL parser's tables from cel-python's grammar. `make cel-tables` rewrites them.

Importing Lark and analysing the grammar take longer than all the rest of a short command, so the tables
are checked in.
"""

import json
from importlib.util import find_spec
from pathlib import Path

from lark import Lark
from lark.parsers.lalr_analysis import Shift

from ostiary.lang.cel.parser import TABLES
from ostiary.model.values import Json, JsonObject

# Optional selections and entries, trailing commas and quoted fields. The stock string terminals
# backtrack exponentially, and its numbers swallow the minus of `a -1` and the dot of `1.f()`.
# In a class a double quote goes before a backslash: Lark drops the backslash that precedes one.
_EXTENSION = r"""
%override member_dot: member "." ["?"] field
%override member_index: member "[" ["?"] expr "]"
%override member_object: member "{" [fieldinits] [","] "}"
%override list_lit: "[" [listinits] [","] "]"
%override map_lit: "{" [mapinits] [","] "}"
%override exprlist: [exprlist ","] expr
%override fieldinits: [fieldinits ","] fieldinit
%override mapinits: [mapinits ","] mapinit
listinits: [listinits ","] listinit
listinit: ["?"] expr
mapinit: ["?"] expr ":" expr
fieldinit: ["?"] (field | STRING_LIT) ":" expr
field: IDENT | QUOTED_FIELD

%override literal: UINT_LIT | FLOAT_LIT | INT_LIT | STRING_LIT | BOOL_LIT | NULL_LIT
QUOTED_FIELD: /`[a-zA-Z0-9_.\/ -]+`/
%override FLOAT_LIT.4: /[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+/
%override UINT_LIT.3: INT_LIT /[uU]/
%override INT_LIT.2: /(?:0[xX][0-9a-fA-F]+|[0-9]+)/
%override STRING_LIT.2: /[bB]?[rR]/ RAW_TEXT | /[bB]?/ TEXT
RAW_TEXT: /(?:"{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')/
TEXT: /(?:"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\r\n])*"|'(?:\\.|[^\\'\r\n])*')/
%override COMMENT.2: /\/\/.*/
"""
_WORDS = ("BOOL_LIT", "NULL_LIT", "IN")  # lexed as IDENT, then told apart


def build_tables() -> JsonObject:
    """Give the terminals, the rules as `[name, length]`, and each state's move on each symbol.

    A move is the next state, or `-1 - n` to reduce by rule `n`.
    """
    package = find_spec("celpy")
    assert package is not None
    assert package.origin is not None
    stock = Path(package.origin).with_name("cel.lark").read_text(encoding="utf-8")
    lark: Json = Lark(f"{stock}\n{_EXTENSION}", parser="lalr", lexer="basic", start="expr")
    table = lark.parser.parser._parse_table
    rules = sorted({(str(rule.origin.name), len(rule.expansion)) for rule in lark.rules})
    # Lark's own numbering changes from run to run.
    order = [table.start_states["expr"]]
    states = []
    for state in order:
        moves = {}
        for symbol, (action, target) in sorted(table.states[state].items()):
            if action is Shift:
                if target not in order:
                    order.append(target)
                moves[str(symbol)] = order.index(target)
            else:
                moves[str(symbol)] = -1 - rules.index((target.origin.name, len(target.expansion)))
        states.append(moves)
    terminals = sorted(lark.terminals, key=lambda each: (-each.priority, -each.pattern.max_width, each.name))
    return {
        "terminals": {each.name: each.pattern.to_regexp() for each in terminals if each.name not in _WORDS},
        "rules": [list(rule) for rule in rules],
        "states": states,
        "accept": order.index(table.end_states["expr"]),
    }


if __name__ == "__main__":
    _text = json.dumps(build_tables(), separators=(",", ":")).replace("},{", "},\n{")
    TABLES.write_text(_text + "\n", encoding="utf-8")
