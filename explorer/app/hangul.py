"""The keys that were pressed to make a Hangul character, in the standard two-set layout."""

_INITIALS = "r R s e E f a q Q t T d w W c z x v g".split()  # noqa: SIM905
_VOWELS = "k o i O j p u P h hk ho hl y n nj np nl b m ml l".split()  # noqa: SIM905
_FINALS = " r R rt s sw sg e f fr fa fq ft fx fv fg a q qt t T d w c z x v g".split(" ")  # noqa: SIM905
# On their own, ㄱ to ㅎ and then ㅏ to ㅣ.
_LETTERS = [*"r R rt s sw sg e E f fr fa fq ft fx fv fg a q Q qt t T d w W c z x v g".split(), *_VOWELS]  # noqa: SIM905


def keys_for(character: str) -> str:
    """An input method joins several keys into one syllable. Empty for any other script."""
    if "ㄱ" <= character <= "ㅣ":
        return _LETTERS[ord(character) - ord("ㄱ")]
    if "가" <= character <= "힣":
        start, final = divmod(ord(character) - ord("가"), len(_FINALS))
        initial, vowel = divmod(start, len(_VOWELS))
        return _INITIALS[initial] + _VOWELS[vowel] + _FINALS[final]
    return ""
