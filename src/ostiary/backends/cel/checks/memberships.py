"""`AnyIn` and the other set operators in CEL."""

import re

from msgspec import Struct
from msgspec.structs import replace

from ostiary.backends.cel.checks.comparisons import like_any, like_computed, matches_scalar, text_of
from ostiary.backends.cel.expressions.functions import has_key
from ostiary.backends.cel.expressions.printer import Printer
from ostiary.backends.cel.expressions.values import ANY, Value, as_list, constant
from ostiary.backends.cel.text import code
from ostiary.backends.cel.text.code import FALSE, Code, all_of, among, any_of, literal, negate, relate
from ostiary.lang.comparisons import SET_OPERATORS, is_plain_word, members_of, operator_for
from ostiary.lang.pattern.scalars import RANGE
from ostiary.model.wildcard import Wild, has_wildcard

_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_PLAIN = Wild(key=False, value=False)


def membership(printer: Printer, name: str, wild: Wild, key: Value, value: Value) -> Code:
    """Which sides hold patterns depends on the operator, and on whether each side is a list."""
    if "map" in (key.kind, value.kind):
        return FALSE
    operator = SET_OPERATORS[name]
    keys = as_list(key) if _is_list(key) else key
    ranges = wild.value and not operator.deprecated
    if keys.kind == "list":
        members = _Members(printer, value, _PLAIN if operator.deprecated else wild, ranges)
        found = members.hold(keys, every=operator.quantifier is all)
    elif _is_list(value) and not (value.kind == ANY and value.patterned):
        found = _Members(printer, value, wild, ranges).has(key)
    else:
        found = _Members(printer, value, Wild(False, wild.value), ranges).text_has(key)
    return negate(found) if operator.negated else found


def _is_list(value: Value) -> bool:
    """With no schema, a plural name is taken for that of a list."""
    return value.kind == "list" or (value.kind == ANY and value.label.endswith("s"))


def _may_be_pattern(value: Value) -> bool:
    return value.kind in ("string", ANY) and not value.wildcard_free


def _word(item: Value) -> Code:
    """Items are compared as Go prints them."""
    return code.branch(item.present, text_of(item), literal("<nil>"))


def _is_json_list(text: Code) -> Code:
    return text.call("trim").call("startsWith", literal("["))


class _Members(Struct, frozen=True):
    """The `value` of a condition, and how to read it."""

    printer: Printer
    value: Value
    wild: Wild
    ranges: bool

    def hold(self, keys: Value, *, every: bool) -> Code:
        """Whether some of the keys are members, or every one."""
        if not keys.is_constant:
            inner, name, item = self.printer.each_of(keys)
            source = keys.keys_of.code if keys.keys_of else keys.code
            return (code.every if every else code.some)(source, name, replace(self, printer=inner).has(item))
        words = keys.constant
        if words and all(map(is_plain_word, words)) and not (every or self.value.keys_of):
            return self._has_any_of(keys, self._listed(constant(words[0])))
        tests = (self.has(constant(each)) for each in words)
        return all_of(*tests) if every else any_of(*tests)

    def text_has(self, item: Value) -> Code:
        """One string is a pattern, but the items of a JSON list in it are not."""
        plain, value = replace(self, wild=_PLAIN), self.value
        if value.is_constant:
            return (self if members_of(value.constant) == [value.constant] else plain).has(item)
        if not (self.wild.value and _may_be_pattern(value)):
            return self.has(item)
        single = replace(self, value=replace(value, code=code.list_of([value.code]), type="[]" + value.type))
        in_text = code.branch(_is_json_list(value.code), plain.has(item), single.has(item))
        if value.kind != ANY:
            return in_text
        as_listed = replace(self, value=replace(value, type="[]any")).has(item)
        return code.branch(relate(code.call("type", value.code), "==", Code("list")), as_listed, in_text)

    def has(self, item: Value) -> Code:
        if self.value.is_constant:
            return self._is_written(item)
        is_pattern = self.wild.key and has_wildcard(str(item.constant))
        if self.value.keys_of and item.is_constant and not is_pattern:
            return has_key(self.printer, self.value.keys_of, item)
        listed = self._listed(item)
        if item.is_constant:
            return self._has_any_of(constant([item.constant]), listed)
        _, name, member = self.printer.each_of(listed)
        either_way = [
            like_computed(_word(text), _word(pattern))
            for text, pattern, wild in ((item, member, self.wild.value), (member, item, self.wild.key))
            if wild and _may_be_pattern(pattern)
        ]
        if either_way:
            return code.some(listed.code, name, any_of(*either_way))
        if item.kind == member.kind != ANY:
            return relate(item.code, "in", listed.code)
        return code.some(listed.code, name, relate(_word(member), "==", _word(item)))

    def _has_any_of(self, keys: Value, listed: Value) -> Code:
        """For fixed keys, look for each member among them."""
        inner, name, member = self.printer.each_of(listed)
        test = _Members(inner, keys, Wild(self.wild.value, self.wild.key), False)._is_written(member)
        first = literal(keys.constant[0])
        if test.text == relate(member.code, "==", first).text:
            return relate(first, "in", listed.code)
        return code.some(listed.code, name, test)

    def _listed(self, item: Value) -> Value:
        """One string may hold a list in JSON, as in a ConfigMap, or be a range."""
        value, text = self.value, self.value.code
        if value.kind not in ("string", ANY) or (_is_list(value) and not value.patterned):
            return as_list(value)
        if self.ranges and not is_plain_word(item.constant):
            self.printer.note(f"{text} is not read as a range, even if it has the form of one, like 1-5")
        if value.wildcard_free and not value.patterned:
            return as_list(value)
        self.printer.note(f"if {text} starts with [ but is not a list in JSON, that is now an error")
        parsed = code.call("dyn", code.call("json.unmarshal", text))
        decoded = code.branch(_is_json_list(text), parsed, code.list_of([text]))
        if value.kind == ANY:
            decoded = code.branch(relate(code.call("type", text), "==", Code("list")), text, decoded)
        return replace(value, code=decoded, type="[]string", path=None, item_path=value.path)

    def _is_written(self, item: Value) -> Code:
        """Whether the item is among members that are fixed."""
        written = self.value.constant
        if self.ranges and isinstance(written, str) and (ends := RANGE.fullmatch(written)) and not ends[2]:
            return matches_scalar(item, written)
        words, any_in = members_of(written) or [], operator_for("AnyIn", self.wild)
        if item.is_constant:
            return code.truth(any_in([item.constant], words))
        if item.kind == "boolean":
            return code.choose(item.code, *(code.truth(any_in([each], words)) for each in (True, False)))
        if item.kind in ("map", "list"):
            return FALSE
        patterns = list(filter(has_wildcard, words)) if self.wild.value else []
        if item.kind == "integer" and not patterns:
            return among(item.code, [int(word) for word in words if _INTEGER.fullmatch(word)])
        text = _word(item)
        if not (words and self.wild.key and _may_be_pattern(item)):
            return like_any(text, words) if patterns else among(text, words)
        # Wildcards count on either side: the verb `*` is among any verbs.
        self.printer.compared(item, "*", words[0][:-1] + "?")
        _, name = self.printer.fresh("word")
        covered = (
            like_computed(literal(words[0]), text)
            if len(words) == 1
            else code.some(literal(words), name, like_computed(Code(name), text))
        )
        return any_of(like_any(text, patterns), covered)
