"""Guess the legacy code page of text that is not Unicode.

Statistical detectors need long texts, and turn the one "é" of a short note into a Baltic or Arabic
letter. So the Latin code pages are tried first, by whether their letters spell one language.
"""

import re
from collections import Counter

_WESTERN = (
    "àâæçéèêëîïôœùûü",  # French
    "äöüßé",  # German
    "áéíóúüñ",  # Spanish
    "áàâãçéêíóôõú",  # Portuguese
    "àèéìòù",  # Italian
    "àçèéíïòóúü",  # Catalan
    "åäöé",  # Swedish and Finnish
    "æøåé",  # Danish and Norwegian
)
_CENTRAL = (
    "ąćęłńóśźż",  # Polish
    "áčďéěíňóřšťúůýž",  # Czech
    "áäčďéíĺľňóôŕšťúýž",  # Slovak
    "áéíóöőúüű",  # Hungarian
    "ăâîşţ",  # Romanian
    "čćđšž",  # Croatian and Slovene
)
_ALPHABETS = {  # the earlier code page wins a tie
    "cp1252": (*_WESTERN, "áðéíóúýþæö", "äöõüšž"),
    "cp1250": _CENTRAL,
    "iso8859-2": _CENTRAL,
    "cp1254": ("çğıİöşüâ",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
    "mac-roman": _WESTERN,
    "cp850": _WESTERN,
}
_OTHER_SCRIPTS = [
    *("cp932", "euc_jp", "gb18030", "cp950", "cp949"),
    *("cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
]
_INSIDE_WORDS = "’´–—…·\xa0\xad"
_BESIDE_WORDS = "‘“”„‚«»•¡¿°®™©µ×"
_AFTER_WORDS = "€£¥¢§²³ºª±½¼¾‰÷"
_WORD_WITH_HIGH_BYTE = re.compile(rb"[A-Za-z]?[\x80-\xff][A-Za-z\x80-\xff]{0,40}")
# What Søren, crème, señor, teşekkür, środa and město become in the wrong code page.
_CONSONANT = "[b-df-hj-np-tv-xz]"
_UNSPELLABLE = re.compile(f"{_CONSONANT}[řčųį]{_CONSONANT}|.ń[aeiou]|[a-z]þ.|.œ[^uid]|.ì[a-z]", re.I)
_SAMPLE_BYTES = 32_768


def guess_code_page(data: bytes) -> str:
    first = re.search(rb"[\x80-\xff]", data)
    start = max(first.start() - 200, 0) if first else 0
    sample = data[start : start + _SAMPLE_BYTES]
    if len(sample) == _SAMPLE_BYTES:  # do not end inside a double-byte character
        sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b" ")) + 1] or sample
    words = _WORD_WITH_HIGH_BYTE.findall(sample)
    scores = {codec: _plausibility(words, codec) for codec in _ALPHABETS}
    head_start = 0.3 / max(len(words), 10)  # for the commonest code page; it counts less as evidence grows
    latin = max(scores, key=lambda codec: scores[codec] + head_start * (codec == "cp1252"))
    if scores[latin] >= 0.75:
        return latin

    from charset_normalizer import from_bytes

    candidates = [codec for codec in _OTHER_SCRIPTS if codec != "cp949" or _may_be_korean(sample)]
    match = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False).best()
    if match is None and scores[latin] < 0.5:
        match = from_bytes(sample, cp_isolation=candidates, threshold=1.0).best()
    return match.encoding if match else latin


def _may_be_korean(sample: bytes) -> bool:
    """Any Chinese or Japanese decodes as Korean too, but to rare syllables and ideographs."""
    pairs = re.findall(rb"[\x80-\xff].", sample, re.S)
    return sum(0xB0 <= lead <= 0xC8 and trail > 0xA0 for lead, trail in pairs) >= 0.8 * len(pairs)


def _plausibility(words: list[bytes], codec: str) -> float:
    """The share of non-ASCII characters that are letters of one language, or signs in likely places."""
    letters: Counter[str] = Counter()
    signs = total = 0
    # Accents come among plain letters. Whole words of high bytes are another script.
    other_script = 2 * sum(len(word) >= 3 and min(word) > 127 for word in words) >= len(words)
    for word in (raw.decode(codec, "replace") for raw in words):
        for before, char, after in zip(f" {word}", word, f"{word[1:]} ", strict=False):
            if char.isascii():
                continue
            total += 1
            if char in _INSIDE_WORDS + _BESIDE_WORDS + _AFTER_WORDS:
                signs += _sign_fits(before, char, after)
            elif not other_script and _letter_fits(before, char, after):
                letters[char if char == "İ" else char.lower()] += 1
    known = [sum(letters[char] for char in alphabet) for alphabet in _ALPHABETS[codec]]
    # A list of customers has names from several languages.
    mixed = sum(letters[char] for char in set("".join(_ALPHABETS[codec])))
    return (signs + max(known) + 0.6 * (mixed - max(known))) / max(total, 1)


def _letter_fits(before: str, letter: str, after: str) -> bool:
    return not (letter.isupper() and before.islower()) and not _UNSPELLABLE.fullmatch(before + letter + after)


def _sign_fits(before: str, sign: str, after: str) -> bool:
    if sign in _INSIDE_WORDS:
        return True
    if sign in _BESIDE_WORDS:
        return not (before.isalpha() and after.isalpha())
    return not after.isalpha()
