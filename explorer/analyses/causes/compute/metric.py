"""The number whose causes are sought, such as the target's log probability or a logit difference."""

from collections.abc import Callable
from typing import Any

import torch
from msgspec.structs import replace
from torch import Tensor, nn

from explorer.analyses.causes.compute.targets import candidate_for
from explorer.analyses.causes.question import AskCauses
from explorer.analyses.causes.results import METRICS_OF, Causes, Effect, Method, MetricName, cautions
from explorer.compat.caching import cached_property
from explorer.compat.torch_internals import map_tensors
from explorer.errors import ExplorerError
from explorer.models.anatomy import HALF_DTYPES
from explorer.models.devices.placement import dtype_name
from explorer.records.tasks import OVER_VOCABULARY
from explorer.runtime.attention.call import MASKING
from explorer.runtime.capture import Capture
from explorer.runtime.hooks import EachBlock
from explorer.runtime.mixed_precision import has_float32_products
from explorer.runtime.outputs.readout import Readout
from explorer.runtime.outputs.rounding import rounding_of

_ROUNDING_SAMPLES = 3


class Metric:
    def __init__(self, readout: Readout, method: Method, question: AskCauses) -> None:
        self.readout, self.method, self.position = readout, method, readout.one_position(question.position)
        self.positions = None if readout.task == "question-answering" else [self.position or 0]
        (row,) = readout.rows([self.position])
        if fault := readout.notes_on(row.logits):
            raise ExplorerError(f"{fault[0]} So there is no answer to explain.")
        self._classes, self._has_probability = len(row.logits), row.probabilities is not None
        self._allowed = row.logits > MASKING  # some heads rule tokens out

        self.target = (
            readout.choices.best(row, 1)[0] if question.target is None else candidate_for(readout, row, question.target)
        )
        self.versus = None if question.versus is None else candidate_for(readout, row, question.versus)
        if readout.task == "replaced-token" and not (self.versus or question.metric):
            self.versus = readout.choices.candidate(row, 1 - self.target.id)  # its one logit, in the target's favour
        self.name = question.metric or self._default_name()
        if problem := self._problem_with(self.name):
            raise ExplorerError(problem)
        named = [candidate.id for candidate in (self.target, self.versus) if candidate]
        self.notes = [*readout.notes, *readout.notes_at(self.position), *readout.spacing_notes(row, named)]
        if self.versus and self.versus.id == self.target.id:
            self.notes.append("The target is set against itself, so the metric and every effect are zero.")

        self.is_half = readout.capture.dtype in HALF_DTYPES
        self.capture = (readout.capture.upcast_twin if self.is_half else None) or readout.capture
        """The run that effects are measured in."""
        is_known = self.capture is readout.capture and readout.task in OVER_VOCABULARY
        self.logits = row.logits[None] if is_known else self.logits_of(self.capture)
        self.value = float(self.of(self.logits))

    def logits_of(self, capture: Capture) -> Tensor:
        return capture.logits(self.positions) if self.positions else capture.replay(None)

    def of(self, logits: Tensor, copies: int = 1) -> Tensor:
        """(copy,), from the logits at `positions`."""
        if self.name == "kl":
            own, changed = self._log_probabilities(self.logits, 1), self._log_probabilities(logits, copies)
            return (own.exp() * (own - changed))[:, self._allowed].sum(dim=-1)
        if self.name in ("logprob", "prob"):
            values = self._log_probabilities(logits, copies)
            values = values.exp() if self.name == "prob" else values
        else:
            values = self.readout.choices.scores(_by_copy(logits, copies))[:, 0]
            if self.name == "centred":
                values = values - values[:, self._allowed].mean(dim=-1, keepdim=True)
        return values[:, self.target.id] - (values[:, self.versus.id] if self.versus else 0)

    def probabilities(self, logits: Tensor, copies: int = 1) -> list[float | None]:
        """The target's, in each copy."""
        if not self._has_probability:
            return [None] * copies
        return list(self._log_probabilities(logits, copies)[:, self.target.id].exp().tolist())

    def agree(self, first: Tensor, second: Tensor) -> bool:
        """Whether two runs' logits differ by no more than rounding. A probability near 0 or 1 would hide more."""
        if torch.equal(first, second):  # in half precision, the tolerance takes six passes to find
            return True
        return torch.allclose(first, second, rtol=0, atol=self._tolerance, equal_nan=True)

    def record(
        self,
        effects: list[Effect],
        baseline: Tensor | None = None,
        notes: tuple[str, ...] = (),
        rounding: float | None = None,
    ) -> Causes:
        """`baseline` has that run's logits. `rounding` is the effects', where that isn't the metric's own."""
        tokenizer, capture = self.readout.tokenizer, self.capture
        if rounding is None and not any(effect.is_estimate for effect in effects):  # an estimate's error is far larger
            rounding = self._rounding
        record = Causes(
            method=self.method,
            task=self.readout.task,
            position=self.position,
            target=self.target,
            versus=self.versus,
            metric_name=self.name,
            metric=self.value,
            effects=effects,
            labels=tokenizer.labels(capture.run.ids),
            decoder_labels=tokenizer.labels(capture.decoder_ids) if capture.decoder_ids else None,
            baseline_metric=None if baseline is None else float(self.of(baseline)),
            probability=self.probabilities(self.logits)[0],
            baseline_probability=None if baseline is None else self.probabilities(baseline)[0],
            is_difference=self.versus is not None,
            rounding=rounding,
            classes=self._classes,
            metrics=tuple(name for name in METRICS_OF[self.method] if not self._problem_with(name)),
            notes=(*self.notes, *notes, *self._precision_notes()),
        )
        return replace(record, notes=(*record.notes, *cautions(record)))

    def _log_probabilities(self, logits: Tensor, copies: int) -> Tensor:
        return self.readout.choices.log_probabilities(_by_copy(logits, copies))[:, 0]

    def _default_name(self) -> MetricName:
        """A raw logit includes whatever lifts all choices alike, which a softmax then ignores."""
        if self.versus or self._classes == 1 or not self._has_probability:
            return "logit"
        if self.method != "direct":
            return "logprob"
        return "logit" if self.readout.task == "multi-label" else "centred"

    def _problem_with(self, name: MetricName) -> str | None:
        task = self.readout.task
        if name in ("logprob", "prob", "kl") and not self._has_probability:
            return f"A {task} head gives no probabilities, so it has no {name}. Choose logit."
        if name == "centred" and self._classes == 1:
            return "This head has one output, so there is no mean to centre it on. Choose logit."
        if name == "kl" and not self.readout.choices.add_up:
            return f"The outputs of {task} aren't one distribution, so they have no kl. Choose logprob."
        if name == "kl" and self.versus:
            return "kl is of the whole distribution, so it can't go with a versus. Choose another metric."
        return None

    @cached_property
    def _tolerance(self) -> float:
        largest = float(self.logits.nan_to_num(0, 0, 0).masked_fill(self.logits <= MASKING, 0).abs().max())
        if not self.is_half:
            return max(800 * torch.finfo(torch.float32).eps * largest, 1e-6)
        moved = max(float(error.abs().max()) for error in self._errors)
        return 4 * max(moved, rounding_of(0 if self.capture.upcast else largest, self.capture.dtype))

    @cached_property
    def _rounding(self) -> float | None:
        if not self.is_half:
            return None
        return max(abs(float(self.of(self.logits + error)) - self.value) for error in self._errors)

    @cached_property
    def _errors(self) -> list[Tensor]:
        def measure(each_block: EachBlock) -> Tensor:
            return self.capture.forward(self.positions, each_block=each_block)

        return [rounding_error(self.capture, measure, self.logits, seed) for seed in range(_ROUNDING_SAMPLES)]

    def _precision_notes(self) -> list[str]:
        if not self.is_half:
            return []
        dtype = dtype_name(self.capture.dtype)
        if self.capture.upcast and has_float32_products(self.capture.hf):
            return [f"This {dtype} model's effects are measured with its weights upcast to float32."]
        if self.capture.upcast:
            return [f"This {dtype} model's effects are measured with a float32 residual stream and head."]
        return [f"This model's code can't mix dtypes, so effects are measured in {dtype}."]


def _by_copy(logits: Tensor, copies: int) -> Tensor:
    """(copy, position, class). In float32, the log of a probability near 1 would keep few digits."""
    return logits.double().view(copies, -1, logits.shape[-1])


def rounding_error(capture: Capture, measure: Callable[[EachBlock], Tensor], own: Tensor, seed: int) -> Tensor:
    """Two opposite nudges make every later layer round anew. Their real effects cancel, and the rounding is left."""
    up, down = (measure(_nudging(capture, seed, steps)) - own for steps in (2, -2))
    return (up + down).nan_to_num(0, 0, 0)


def _nudging(capture: Capture, seed: int, steps: int) -> EachBlock:
    """Moves each number of the first layer's output by about so many of the dtype's steps."""
    generator = torch.Generator().manual_seed(seed)
    size = steps * torch.finfo(capture.dtype).eps

    def nudge(values: Tensor) -> Tensor:
        if not values.is_floating_point() or values.shape != capture.layers[0].shape:
            return values
        noise = torch.randn(values.shape, generator=generator).to(values.device)
        return (values * (1 + size * noise)).to(values.dtype)

    def each_block(_: nn.Module, run_block: Callable[[], Any]) -> Any:
        output = run_block()
        return map_tensors(nudge, output) if capture.blocks.current == 0 else output

    return each_block
