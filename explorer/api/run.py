"""`explorer.Run`."""

from collections.abc import Sequence
from typing import TypeVar

from msgspec.structs import replace

from explorer.analyses.attention.question import AskAttention, AskHeads
from explorer.analyses.attention.results import Arithmetic, Attention, HeadId, Heads
from explorer.analyses.causes.question import AskCauses
from explorer.analyses.causes.results import Causes, Method, MetricName, Parts
from explorer.analyses.lens.question import AskLens, AskLensGrid, Lens, LensGrid
from explorer.analyses.predict.question import NEW_TOKENS, AskEndings, AskGeneration, AskPrediction, AskScores, Endings
from explorer.analyses.tokens.question import AskEmbedding, AskSimilarity, Similarity
from explorer.analyses.weights.question import (
    Activation,
    Activity,
    AskActivation,
    AskActivity,
    AskNonFinite,
    FirstNonFinite,
)
from explorer.errors import checked_position
from explorer.records.base import Array, Record
from explorer.records.generation import Generation
from explorer.records.inputs import Choice, Given, RunId, Sampling, sampling_of
from explorer.records.options import changed_options
from explorer.records.prediction import Prediction
from explorer.records.questions import Question, RunQuestion
from explorer.records.scores import Scores
from explorer.records.sites import Kind
from explorer.records.tasks import TEXT_LABELS
from explorer.records.token_steps import Embedding
from explorer.runtime.jobs import finished
from explorer.runtime.numerics import with_default_numerics
from explorer.runtime.outputs.readout import no_head
from explorer.runtime.run import RecordedRun
from explorer.service.ask import ask
from explorer.service.context import Context

R = TypeVar("R", bound=Record)


def result(question: Question, context: Context, kind: type[R]) -> R:
    # NumPy's and torch's whole numbers would be spelled otherwise in the result's command.
    numbers = {name: int(value) for name, value in changed_options(question).items() if _is_foreign_number(value)}
    record = finished(ask(replace(question, **numbers, is_result=True), context))
    assert isinstance(record, kind)
    return record


@with_default_numerics
class Run:
    """One pass of a text through a model. `model.run(text)` makes it."""

    def __init__(self, context: Context, given: Given, id: RunId, reuse: "Run | None" = None) -> None:
        self._context, self._given, self.id = context, given, id
        self.recorded: RecordedRun = RecordedRun(
            context.model, id, reuse=reuse.recorded if reuse else None, hints=context.encoding(given).notes
        )
        context.kept.run = self.recorded

    @property
    def decoder_ids(self) -> tuple[int, ...] | None:
        """What an encoder-decoder's decoder reads, from its start token on."""
        return self.recorded.decoded()[1].ids if self.recorded.has_decoder else None

    def attention(
        self,
        layer: int,
        head: int | None,
        position: int | None = None,
        *,
        key: int | None = None,
        kind: Kind | None = None,
        words: bool = False,
    ) -> Attention:
        """A head's weights, or with None the layer's mean: all, those from `position`, or those to `key`."""
        return self._ask(AskAttention.of(self.id, HeadId(layer, head, kind, words), position, key), Attention)

    def heads(self, position: int | None = None, key: int | None = None, *, kind: Kind | None = None) -> Heads:
        """Every head's scores. With a `key`, also its weight from `position`, by default the last token, to that."""
        if key is None:
            return self._ask(AskHeads(self.id, kind), Heads)
        return self._ask(AskHeads(self.id, kind, -1 if position is None else position, key), Heads)

    def arithmetic(
        self, layer: int, head: int, position: int, key: int | None = None, *, kind: Kind | None = None
    ) -> Arithmetic:
        """Each step from one query to its output, with the vectors of `key`: by default, the strongest."""
        return self._ask(AskAttention(self.id, layer, head, position, key, kind, arithmetic=True), Arithmetic)

    def predict(
        self,
        top: int = 10,
        position: int | None = None,
        *,
        track: Sequence[Choice] = (),
        loss: bool = True,
        sampling: Sampling | None = None,
    ) -> Prediction:
        """The head's likeliest candidates: at `position`, or wherever its task has an answer."""
        return self._ask(AskPrediction(self.id, position, top, _listed(track), sampling, loss), Prediction)

    def lens(self, position: int | None = None, top: int = 10, *, track: Sequence[Choice] = ()) -> Lens:
        """What the head makes of the embedding and of each layer's output, at one position."""
        return self._ask(AskLens(self.id, position, top, _listed(track)), Lens)

    def lens_grid(self, start: int = 0, end: int | None = None) -> LensGrid:
        """Each layer's top candidate, for the tokens from `start` to `end`."""
        return self._ask(AskLensGrid(self.id, start, end), LensGrid)

    def score(self, *, track: Sequence[Choice] = ()) -> Scores:
        """Each token's surprisal, rank and entropy, with the loss and the perplexity."""
        return self._ask(AskScores(self.id, _listed(track)), Scores)

    def endings(self, endings: Sequence[str]) -> Endings:
        """Continuations of the text, likeliest first."""
        return self._ask(AskEndings(self.id, ending=() if isinstance(endings, str) else tuple(endings)), Endings)

    def generate(
        self,
        max_new_tokens: int = NEW_TOKENS,
        *,
        temperature: float | None = None,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int = 0,
        top: int = 10,
    ) -> Generation:
        """Greedy, unless `temperature`, `top_k` or `top_p` is given. Each step has its `top` candidates."""
        sampling = sampling_of(temperature, top_k, top_p, seed)
        return self._ask(AskGeneration(self.id, sampling, max_new_tokens, top), Generation)

    def causes(
        self,
        method: Method | None = None,
        *,
        target: Choice | None = None,
        versus: Choice | None = None,
        baseline: str | None = None,
        position: int | None = None,
        parts: Parts | None = None,
        metric: MetricName | None = None,
        estimate: bool = False,
    ) -> Causes:
        """What each part does to the `target`, by default the top prediction, or to its lead over `versus`.

        With `estimate`, an ablation or a patching sweep is only estimated, from one gradient.
        """
        question = AskCauses(self.id, method, metric, parts, target, versus, baseline, position, estimate=estimate)
        return self._ask(question, Causes)

    def logits(self, position: int | None = None) -> Array:
        """(token, class), or (class,) for one `position`. An encoder-decoder's are its decoder's."""
        if not self.recorded.capture.has_logits:
            raise no_head(self.recorded.model.hf)
        capture = self.recorded.decoded()[0]
        if position is None:
            every = [0] if capture.task in TEXT_LABELS else list(range(capture.output_length))
            return capture.logits(every).numpy().copy()
        return capture.logits([checked_position(position, capture.output_length)])[0].numpy().copy()

    def activation(self, module: str, layer: int | None = None) -> Array:
        """A module's first output, without the batch axis. `layer` chooses among the runs of a shared block."""
        return self._ask(AskActivation(self.id, module, layer), Activation).values

    def activity(self, module: str, position: int, layer: int | None = None) -> Activity:
        """A module's shapes, its output's norm at each token, and its largest units at `position`."""
        return self._ask(AskActivity(self.id, module, position, layer), Activity)

    def embedding(self, position: int, neighbours: int = 10) -> Embedding:
        """A token's vectors up to the first block, and its nearest rows in the embedding table."""
        return self._ask(AskEmbedding(self.id, position, neighbours), Embedding)

    def similarity(self, layer: int, start: int = 0, end: int | None = None) -> Similarity:
        """Cosines between the tokens from `start` to `end`, in a layer's output."""
        return self._ask(AskSimilarity(self.id, layer, start, end), Similarity)

    def first_fault(self) -> FirstNonFinite:
        """The first module whose output holds a NaN or an infinity, if any does."""
        return self._ask(AskNonFinite(self.id), FirstNonFinite)

    def _ask(self, question: RunQuestion, kind: type[R]) -> R:
        return result(replace(question, given=self._given), self._context, kind)


def _listed(track: Sequence[Choice] | Choice) -> tuple[Choice, ...]:
    listed = [track] if isinstance(track, str | int) else track
    return tuple(one if isinstance(one, str) else int(one) for one in listed)


def _is_foreign_number(value: object) -> bool:
    return hasattr(value, "__index__") and not isinstance(value, int)
