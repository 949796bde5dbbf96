"""The Lens view and `explorer lens`: what each layer would answer."""

from explorer.analyses.lens.question import AskLens
from explorer.records.analysis import Analysis

ANALYSIS = Analysis(view="lens", commands={"lens": AskLens}, cursor="output", shows_predictions=True)
