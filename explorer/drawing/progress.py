"""A stage of opening a model, in words."""

from explorer.drawing import text
from explorer.records.status import Progress


def describe_progress(progress: Progress, brief: bool = False) -> str:
    if progress.stage == "asking":
        return f"{text.byte_size(progress.total_bytes or 0)} not downloaded"
    parts = [progress.stage if brief else f"{progress.stage} {progress.subject}".strip()]
    if progress.total_bytes:
        parts.append(f"{text.byte_size(progress.done_bytes)} of {text.byte_size(progress.total_bytes)}")
    if progress.seconds_left is not None:
        parts.append(f"{text.duration(max(progress.seconds_left, 1))} left")
    return " · ".join(parts)
