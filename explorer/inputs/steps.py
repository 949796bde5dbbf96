"""Follows a text through each of the tokenizer's steps."""

from weakref import WeakKeyDictionary, proxy

from msgspec.structs import replace

from explorer.errors import ExplorerError, check_index, check_text
from explorer.inputs.alignment import changes
from explorer.inputs.encoding import RawEncoding, has_more_tokens
from explorer.inputs.fitting import without
from explorer.inputs.subwords import UNTRACED, Subwords
from explorer.inputs.tokenizer import Tokenizer
from explorer.inputs.trace import Trace
from explorer.records.inputs import Prompt
from explorer.records.token_steps import InsideWord, Token, Tokens, Word, inside_word
from explorer.records.tokens import PAIR_JOINT, Cut, Encoding

_MOST_STEPS = 500_000
_TOO_MANY_STEPS = (
    f"The text has more than {_MOST_STEPS:,} tokens, which is the limit for listing every step. "
    "Split it, keep what the model takes with --truncate, or scroll through it in the app."
)
# A stretch grows to whole words, but some tokenizers take a whole text as one word.
_LONGEST_WORD = 128
_NO_STEPS = "This tokenizer is written in Python and doesn't expose its steps or offsets."
_PART_OF_WORD = "This word is long, so these are the steps of only its part around the cursor."
_GIVEN_IDS = "These ids were given directly, so no step made them."
_GENERATED = "Generated ids go in as they are, so the tokenizer's steps aren't shown."

_made: WeakKeyDictionary[Tokenizer, "Steps"] = WeakKeyDictionary()


def steps_of(tokenizer: Tokenizer) -> "Steps":
    """Made once for each tokenizer, since reading its merges takes a moment."""
    if tokenizer not in _made:
        _made[tokenizer] = Steps(proxy(tokenizer))
    return _made[tokenizer]


class Steps:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._subwords = None if tokenizer.backend is None else Subwords(tokenizer.backend, tokenizer.spelling.labels)

    def check_length(self, prompt: Prompt) -> None:
        """A text that has too many steps to list is refused before all of it is tokenized."""
        texts = [check_text(text) for text in (prompt.text, prompt.pair) if text and prompt.form == "text"]
        if has_more_tokens(self._tokenizer.hf, texts, _MOST_STEPS):
            raise ExplorerError(_TOO_MANY_STEPS)

    def every_step(self, encoding: Encoding) -> Tokens:
        """The steps of the tokens that aren't cut, with what happens inside each word."""
        if len(encoding.labels) > _MOST_STEPS:
            raise ExplorerError(_TOO_MANY_STEPS)
        positions = without(list(range(encoding.counts.tokens)), encoding.cut.spans if encoding.cut else [])
        return self._steps(encoding, positions, explain=True)

    def stretch(self, encoding: Encoding, start: int, end: int) -> Tokens:
        """The steps of some of the whole text's tokens, cut or not."""
        return self._steps(
            encoding, self._around(self._tokenizer.encode_raw(encoding.prompt), start, end), explain=False
        )

    def inside_word(self, encoding: Encoding, position: int) -> InsideWord:
        """`position` counts the whole text's tokens."""
        check_index("position", position, encoding.counts.tokens, "This text")
        encoded = self._tokenizer.encode_raw(encoding.prompt)
        positions = self._around(encoded, position, position + 1)
        found = inside_word(self._steps(encoding, positions, explain=True), position - positions[0])
        neighbours = [at for at in (positions[0] - 1, positions[-1] + 1) if 0 <= at < len(encoded.ids)]
        if any(encoded.word(at) == encoded.word(position) for at in neighbours):
            return replace(found, word=replace(found.word, remark=_PART_OF_WORD))
        return found

    def _around(self, encoded: RawEncoding, start: int, end: int) -> list[int]:
        """Grown to whole words, or failing that to whole characters."""

        def edge(at: int, step: int) -> int:
            for distance in range(_LONGEST_WORD + 4):
                if (
                    not 0 < at < len(encoded.ids)
                    or encoded.word(at) is None
                    or encoded.word(at) != encoded.word(at - 1)
                ):
                    break
                if distance >= _LONGEST_WORD and encoded.span(at) != encoded.span(at - 1):
                    break
                at += step
            return at

        return list(range(edge(max(start, 0), -1), edge(min(end, len(encoded.ids)), 1)))

    def _steps(self, encoding: Encoding, positions: list[int], explain: bool) -> Tokens:
        encoded = self._tokenizer.encode_raw(encoding.prompt)
        ids = [encoded.ids[at] for at in positions]
        tokens = [
            self._token(encoded, at, label, encoding.cut)
            for at, label in zip(positions, self._tokenizer.labels(ids), strict=True)
        ]
        decoded, notes = self._tokenizer.hf.decode(ids), (*encoding.notes, *self._tokenizer.notes)
        if encoded.rust and self._tokenizer.backend is not None and self._subwords:
            trace = Trace(
                self._tokenizer.backend,
                self._subwords,
                self._tokenizer.spelling.label,
                self._tokenizer.added,
                encoded,
                positions,
                tokens,
                decoded,
            )
            text, normalised, tokens = trace.text, trace.normalised, trace.tokens
            words = self._explained(trace, self._subwords) if explain else trace.words
            differences = trace.normalised_changes, trace.decoded_changes
            if any(word.remark == UNTRACED for word in words):
                notes += (UNTRACED.replace("this word", "some words"),)
        else:
            text = normalised = PAIR_JOINT.join(encoded.texts) if len(ids) == len(encoded.ids) else decoded
            words, differences = [], ([], changes(text, decoded, ()))
            generated = encoding.prompt.continuation and not self._tokenizer.has_decoder
            notes += (_GENERATED if generated else _GIVEN_IDS if encoding.prompt.form == "ids" else _NO_STEPS,)
        return Tokens(
            text=text,
            normalised=normalised,
            words=words,
            tokens=tokens,
            input_ids=ids,
            token_type_ids=[encoded.type_ids[at] for at in positions] if encoded.type_ids else None,
            attention_mask=[1] * len(ids),
            decoded=decoded,
            normalised_changes=differences[0],
            decoded_changes=differences[1],
            pipeline=self._tokenizer.pipeline if encoded.rust else None,
            counts=encoding.counts,
            cut=encoding.cut,
            first=positions[0],
            provisional=self._tokenizer.provisional,
            default_position=encoding.default_position,
            notes=notes,
        )

    def _explained(self, trace: Trace, subwords: Subwords) -> list[Word]:
        known: dict[tuple[str | None, ...], Word] = {}
        for word, spelled in zip(trace.words, trace.spellings, strict=True):
            if (key := (spelled, *word.pieces)) not in known:
                known[key] = subwords.kept_whole(word) if spelled is None else subwords.explain(word, spelled)
        return [known[spelled, *word.pieces] for word, spelled in zip(trace.words, trace.spellings, strict=True)]

    def _token(self, encoded: RawEncoding, at: int, label: str, cut: Cut | None) -> Token:
        id, added, unknown = encoded.ids[at], bool(encoded.added[at]), self._tokenizer.is_unknown(encoded, at)
        special = added or (id in self._tokenizer.special and not unknown)
        left_out = cut is not None and any(start <= at < end for start, end in cut.spans)
        return Token(
            id,
            self._tokenizer.piece(id),
            label,
            *encoded.span(at),
            special,
            added,
            unknown,
            encoded.segment(at),
            left_out=left_out,
        )
