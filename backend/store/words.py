"""Cuts text into the words that are indexed and searched for, as a reader would match them."""

import re
import unicodedata

# Marks that writers often leave out: accents, Hebrew points, Arabic vowels, and invisible ones.
# Indic and Thai vowel signs make a different word, so they stay.
IGNORED = (
    "[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u0610-\u061a\u0640"
    "\u064b-\u065f\u0670\u06d6-\u06ed\u200c-\u200f\u20e3\ufe00-\ufe0f]"
)
# Letters that Unicode does not take apart, and those that one keyboard types for another's.
PLAIN_LETTERS = str.maketrans(
    dict(zip("łđðøħıŧəٱىیک", "lddohiteاييك", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th"}
)
# Scripts without spaces: each character is indexed as a word, and searched for as a phrase.
UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff]"
)
MARKUP = "`|<>~^"
# After folding, in order: a flag, the end of C++ or C#, the dot in 1.2.3 or .NET, a number, a
# symbol, and a run of letters.
WORD = re.compile(
    r"[\U0001f1e6-\U0001f1ff]{2}|(?<=[a-z])(?:\+\+|#)|\.(?=\w)|[0-9]+|[+=$]|[^ .#+=$0-9]+"
)
TOKENIZER = "ascii tokenchars '.#+=$'"
# Arabic and Hebrew join "the", "and" and some prepositions to the word that follows.
JOINED_PREFIXES = {"ARABIC": ("ال", "و", "وال", "بال", "لل"), "HEBREW": ("ה", "ו", "וה", "ב", "ל")}
MOST_QUERY_WORDS = 16


class Folding(dict[int, str]):
    """A table for `str.translate` that works each character out when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if character not in "йЙ":  # a letter of its own, unlike ё
            character = unicodedata.normalize("NFKD", character)
        plain = re.sub(IGNORED, "", character.casefold()).translate(PLAIN_LETTERS)
        self[code] = "".join(map(spaced, unicodedata.normalize("NFC", plain)))
        return self[code]


def spaced(character: str) -> str:
    category = unicodedata.category(character)
    if character in ".#+=$" or "\U0001f1e6" <= character <= "\U0001f1ff":
        return character
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category[0] in "LMN":
        return (
            f" {character} "
            if not character.isascii() and re.match(UNSPACED, character)
            else character
        )
    is_symbol = category[0] == "S" or (category == "Cn" and character >= "\U0001f000")
    return f" {character} " if is_symbol and character not in MARKUP else " "


FOLDING = Folding()


def words_in(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFC", text).translate(FOLDING))


def indexed_words(text: str) -> str:
    """Gives a text's words with a space before each, so that a phrase is a substring."""
    return " " + " ".join(words_in(text))


def query_terms(query: str) -> list[tuple[str, ...]]:
    """Gives each typed word's spellings. Each matches the start of a run of indexed words."""
    terms = []
    for typed in dict.fromkeys(query.split()[:MOST_QUERY_WORDS]):
        if words := " ".join(words_in(typed[:200])):
            script = unicodedata.name(words[0], "").partition(" ")[0]
            terms.append(tuple(each + words for each in ("", *JOINED_PREFIXES.get(script, ()))))
    return terms
