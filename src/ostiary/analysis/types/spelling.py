"""Tells a slip of the hand from another word."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property

_WORD = re.compile(r"[A-Za-z][A-Za-z0-9]*")
_SHORTEST, _LONGEST = 3, 64
_ENDINGS = "sdr"  # which make another form of a word


def is_slip(word: str, meant: str) -> bool:
    """Tell whether they differ only in case, or by one letter that is wrong, missing, extra or swapped."""
    word, meant = word.lower(), meant.lower()
    if abs(len(word) - len(meant)) > 1:
        return False
    pairs = enumerate(zip(word, meant, strict=False))
    same = next((at for at, (one, other) in pairs if one != other), min(len(word), len(meant)))
    left, right = word[same:], meant[same:]
    swapped = left[:2] == right[1::-1] and left[2:] == right[2:]
    return swapped or left[1:] == right[1:] or left[1:] == right or left == right[1:]


def slip_of(word: str, known: Iterable[str]) -> str:
    return next((each for each in known if len(each) > 2 and is_slip(word, each)), "")


class Spelling:
    """Where no schema says which keys there are, the policy's own text and Kubernetes' field names may."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(_WORD.findall(self._text))

    @property
    def size(self) -> int:
        return len(self._counts)

    def meant(self, key: str, vocabulary: frozenset[str]) -> str:
        """The key as it was probably meant, or nothing."""
        for word in _WORD.findall(key)[:8]:
            if word in vocabulary or not _SHORTEST <= len(word) <= _LONGEST:
                continue
            count = self._counts[word]
            others = (each for each, times in self._counts.items() if count == 1 or times > count)
            near = [each for each in others if _may_be_meant(word, each)]
            # Among so many names, one wrong letter too often makes another word: protected, projected.
            near += (
                each
                for each in vocabulary
                if _may_be_meant(word, each) and not _differs_in_one_place(word, each)
            )
            if found := min(near, key=lambda each: (-self._counts[each], each), default=""):
                return key.replace(word, found)
        return ""


def _may_be_meant(word: str, other: str) -> bool:
    """Many real words are one letter apart, and more of them the shorter they are."""
    if not -2 < len(word) - len(other) < 2 or not is_slip(word, other):
        return False
    word, other = word.lower(), other.lower()
    if word == other or not (word.isalpha() and other.isalpha()):
        return False
    if word.rstrip(_ENDINGS) == other.rstrip(_ENDINGS):
        return False
    return len(other) > 4 or set(word) == set(other)


def _differs_in_one_place(word: str, other: str) -> bool:
    return len(word) == len(other) and sum(map(str.__ne__, word, other)) == 1
