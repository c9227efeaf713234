"""Finding a word in all its spellings. Bans and the insertion flag share this one rule."""

import re
from functools import lru_cache

# A word also starts or ends where a capital follows a small letter, as in "skinRash".
_CAMEL = r"(?-i:(?<=[a-z])(?=[A-Z]))"
_START, _END = rf"(?:(?<![^\W\d_])|{_CAMEL})", rf"(?:(?![^\W\d_])|{_CAMEL})"
_GAP = r"[\W_]{0,2}"
_ENDINGS = "s|es|ed|ing|ings|ly|er|ers|est|ness|y"
_BEFORE_VOWEL = "ed|ing|er|est|y"


def _forms(word: str) -> list[str]:
    forms = [_GAP.join(map(re.escape, word))]
    if len(word) < 3:
        return forms
    forms[0] += f"(?:{_ENDINGS})?"
    stem, last = re.escape(word[:-1]), word[-1]
    if last == "e":
        forms.append(f"{stem}(?:{_BEFORE_VOWEL}|ers)")
    elif last == "y":
        forms.append(f"{stem}i(?:es|ed|er|est|ly|ness)")
    elif last == "f":
        forms.append(f"{stem}ves")
    elif last.isalpha():
        forms.append(f"{stem}{last * 2}(?:{_BEFORE_VOWEL})")
    if len(word) > 3 and last == "s" and word[-2] not in "siu":
        forms.append(stem)
    return forms


@lru_cache(maxsize=1024)
def spellings(word: str) -> re.Pattern[str]:
    """Matches the word in any case, with regular endings, or split up ("r-a-s-h", "r ash").
    It does not match inside another word: "crash" is not "rash"."""
    word = word.strip().lower()
    if not re.search(r"[a-z]", word):
        return re.compile(re.escape(word), re.IGNORECASE)
    letters = re.sub(r"\s", "", word)
    return re.compile(f"{_START}(?:{'|'.join(_forms(letters))}){_END}", re.IGNORECASE)
