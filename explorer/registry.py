"""The analyses. A new one is a folder in `analyses` and a line here, in the order of the views' keys."""

from functools import cache
from importlib import import_module
from itertools import count

from explorer.records.analysis import Analysis
from explorer.records.questions import Question

FOLDERS = (
    "weights",
    "tokens",
    "attention",
    "predict",
    "lens",
    "causes",
    "compare",
    "evaluate",
)


@cache
def packages() -> dict[str, str]:
    """By the name of its view, each analysis's package."""
    names = (f"explorer.analyses.{folder}" for folder in FOLDERS)
    return {import_module(name).ANALYSIS.view: name for name in names}


@cache
def analyses() -> dict[str, Analysis]:
    """By the name of its view. This imports their questions, and nothing that computes or draws."""
    return {view: import_module(package).ANALYSIS for view, package in packages().items()}


@cache
def views() -> dict[int, str]:
    """By their keys, in order."""
    fixed = {analysis.number: view for view, analysis in analyses().items() if analysis.number}
    others = (view for view in analyses() if view not in fixed.values())
    free = (number for number in count(1) if number not in fixed)
    return dict(sorted([*fixed.items(), *zip(free, others, strict=False)]))


@cache
def commands() -> dict[str, type[Question]]:
    return {name: kind for analysis in analyses().values() for name, kind in analysis.commands.items()}
