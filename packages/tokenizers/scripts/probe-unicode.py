"""Asks Hugging Face tokenizers how it classes every code point. Prints {table: [[start, value], ...]}."""

import json
import unicodedata

from tokenizers import Regex, normalizers, pre_tokenizers

CHARS = [chr(code) for code in range(0x110000) if not 0xD800 <= code <= 0xDFFF]
CATEGORIES = "Cn Lu Ll Lt Lm Lo Mn Mc Me Nd Nl No Pc Pd Ps Pe Pi Pf Po Sm Sc Sk So Zs Zl Zp Cc Cf Co".split()


def runs(values):
    result = []
    for code in range(0x110000):
        value = int(values.get(chr(code), 0))
        if not result or result[-1][1] != value:
            result.append([code, value])
    return result


def members(chars):
    return runs(dict.fromkeys(chars, 1))


def removed_by(normalizer, chars=CHARS):
    return set(chars) - set(normalizer.normalize_str("".join(chars)))


def matching(name):
    return removed_by(normalizers.Replace(Regex(r"\p{%s}+" % name), ""))


def pieces(pre_tokenizer, text):
    return len(pre_tokenizer.pre_tokenize_str(text))


def bert(**options):
    off = dict(clean_text=False, handle_chinese_chars=False, strip_accents=False, lowercase=False)
    return normalizers.BertNormalizer(**{**off, **options})


categories = {char: index for index, name in enumerate(CATEGORIES) for char in matching(name)}
# Newer releases of Unicode assign characters only in these planes.
candidates = [char for char in CHARS if ord(char) < 0x40000 or 0xE0000 <= ord(char) < 0xE1000]
nfd, nfkd, lowercase = normalizers.NFD(), normalizers.NFKD(), normalizers.Lowercase()
canonical = {char for char in candidates if nfd.normalize_str(char) != char}


def combining_classes():
    # A class never changes once assigned, so the only question is which marks they know.
    def known(char):
        return any(nfd.normalize_str(text) != text for text in (char + "\u0334", "\u0345" + char))

    marks = (char for char in candidates if unicodedata.combining(char) and char not in canonical)
    return {char: unicodedata.combining(char) for char in marks if known(char)}


def scripts():
    splitter, examples, result = pre_tokenizers.UnicodeScripts(), {}, {}
    for char in candidates:
        if pieces(splitter, char) == 0:
            continue
        same = (example for example in reversed(examples) if pieces(splitter, example + char) == 1)
        example = next(same, char)
        result[char] = examples[example] = examples.pop(example, len(examples) + 1)
    return result


def isolated_by(pre_tokenizer):
    return members(char for char in candidates if pieces(pre_tokenizer, f"a{char}a") == 3)


whitespace = pre_tokenizers.Whitespace()
print(json.dumps({
    "GENERAL_CATEGORY": runs(categories),
    "ALPHABETIC": members(matching("Alphabetic")),
    "LOWERCASE": members(matching("Lowercase")),
    "UPPERCASE": members(matching("Uppercase")),
    "PICTOGRAPHIC": members(matching("Extended_Pictographic")),
    "WORD": members(char for char in candidates if pieces(whitespace, f"a{char}a") == 1),
    "NUMERIC": isolated_by(pre_tokenizers.Digits()),
    "PUNCTUATION": isolated_by(pre_tokenizers.Punctuation()),
    "BERT_REMOVED": members(removed_by(bert(clean_text=True)) - (matching("White_Space") - set("\v\f\x85"))),
    "NONSPACING_MARK": members(removed_by(bert(strip_accents=True), [c for c in CHARS if c not in canonical])),
    "MARK": members(removed_by(normalizers.StripAccents())),
    "DECOMPOSES": members(char for char in candidates if nfkd.normalize_str(char) != char),
    "COMBINING_CLASS": runs(combining_classes()),
    "LOWERCASE_SHIFT": runs({char: ord(lowercase.normalize_str(char)[0]) - ord(char) for char in candidates}),
    "SCRIPT": runs(scripts()),
}))
