"""The analyses. A new one is a folder in `analyses` and a line here, in the order of the views' keys."""

from functools import cache
from importlib import import_module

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
def commands() -> dict[str, type[Question]]:
    return {name: kind for analysis in analyses().values() for name, kind in analysis.commands.items()}
