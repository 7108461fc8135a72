"""Letter case as Go changes it: one letter for one, where Python would make "SS" of "ß"."""


def to_upper(text: str) -> str:
    return text.upper() if text.isascii() else "".join(map(_upper, text))


def to_lower(text: str) -> str:
    return text.lower() if text.isascii() else "".join(letter.lower()[0] for letter in text)


def equal_fold(left: str, right: str) -> bool:
    if left.isascii() and right.isascii():
        return left.lower() == right.lower()
    return list(map(str.casefold, left)) == list(map(str.casefold, right))


def _upper(letter: str) -> str:
    return next(each for each in (letter.upper(), letter.title(), letter) if len(each) == 1)
