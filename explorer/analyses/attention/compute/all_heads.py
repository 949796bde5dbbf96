"""The table and the thumbnails, from as much of the survey as is done."""

from collections.abc import Callable
from typing import Any

from explorer.analyses.attention.compute import survey
from explorer.analyses.attention.compute.pooling import shrunk
from explorer.analyses.attention.compute.scores import HeadScorer
from explorer.analyses.attention.compute.survey import Summary, Survey
from explorer.analyses.attention.results import Heads, HeadScores, Thumbnails
from explorer.errors import Unavailable
from explorer.runtime.finite import notes_on
from explorer.runtime.jobs import Job, R, in_instalments
from explorer.runtime.stack import Stack


class AllHeads:
    def __init__(self, stack: Stack, scorer: HeadScorer, notes: tuple[str, ...]) -> None:
        self._stack, self._survey, self._notes = stack, Survey(stack, scorer), notes

    def table(self, link: tuple[int, int] | None, labels: tuple[str, str] | None) -> Job[Heads]:
        links: list[list[float]] = [[] for _ in self._stack.heads]
        if link:
            for layer in range(len(links)):
                links[layer] = survey.links(self._stack, layer, *link)
                yield None

        def so_far() -> Heads:
            heads = [
                HeadScores(layer, head, **(done.scores[head] if done else {}), link=weights[head] if weights else None)
                for layer, (count, done, weights) in enumerate(
                    zip(self._stack.heads, self._summaries(), links, strict=True)
                )
                for head in range(count)
            ]
            return Heads(**self._progress(), heads=heads, link=link, link_labels=labels)

        yield from self._surveying(so_far)

    def thumbnails(self, most: tuple[int, int]) -> Job[Thumbnails]:
        def so_far() -> Thumbnails:
            done = self._summaries()
            return Thumbnails(
                **self._progress(),
                heads=self._stack.heads,
                cells=[layer and shrunk(layer.thumbnails, most).numpy() for layer in done],
                largest_past_first=[layer and layer.largest_past_first.numpy() for layer in done],
            )

        return self._surveying(so_far)

    def _surveying(self, so_far: Callable[[], R]) -> Job[R]:
        layers = self._survey.layers
        return in_instalments((len(layers) for _ in self._survey.steps()), so_far)

    def _summaries(self) -> list[Summary | None]:
        done = [layer if isinstance(layer, Summary) else None for layer in self._survey.layers]
        return done + [None] * (len(self._stack.heads) - len(done))

    def _progress(self) -> dict[str, Any]:
        layers, notes = self._survey.layers, list(self._notes)
        for index, layer in enumerate(layers):
            if isinstance(layer, Summary):
                notes += (*self._stack.notes(index), *notes_on(layer.thumbnails))
        reasons = [layer for layer in layers if isinstance(layer, str)]
        if len(reasons) == sum(map(bool, self._stack.heads)):
            raise Unavailable(reasons[0])
        counts = {"layers": len(self._stack.heads), "layers_done": len(layers)}
        return {"kind": self._stack.kind, "notes": tuple(dict.fromkeys(notes + reasons[:1])), **counts}
