"""A stage of opening a model, in words."""

from explorer.records.status import Progress
from explorer.render import text


def describe_progress(progress: Progress, brief: bool = False) -> str:
    parts = [progress.stage if brief else f"{progress.stage} {progress.subject}".strip()]
    if progress.total_bytes:
        parts.append(f"{text.megabytes(progress.done_bytes)} of {text.megabytes(progress.total_bytes)}")
    if progress.seconds_left is not None:
        parts.append(f"{text.duration(max(progress.seconds_left, 1))} left")
    return " · ".join(parts)
