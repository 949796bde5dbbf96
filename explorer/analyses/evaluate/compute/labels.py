"""A file's labels as a classifier's."""

import re

from explorer.errors import ExplorerError
from explorer.runtime.outputs.choices import Labels

_MOST_LISTED = 6


class LabelReader:
    def __init__(self, labels: Labels) -> None:
        self._labels, self.names = labels, [labels.names(id)[0] for id in range(len(labels))]
        self._ids: dict[str, int] = {}
        self._numbers: set[int] = set()

    def id_of(self, given: str) -> int:
        """By its name in any case, or by its number. A column with a gap is saved as 0.0 and 1.0."""
        if given not in self._ids:
            spelled = given.strip()
            if number := re.fullmatch(r"(-?[0-9]{1,9})([.,]0+)?", spelled):
                spelled = spelled if spelled in self.names else str(int(number[1]))
                self._numbers.add(int(number[1]))
            self._ids[given] = self._labels.id_of(spelled)
        return self._ids[given]

    def notes(self) -> tuple[str, ...]:
        """Once all have been read. Numbers on another scale are refused, since those that fit would be misread."""
        count, numbers = len(self.names), self._numbers
        meanings = ", ".join(f"{id} = {name}" for id, name in enumerate(self.names[:_MOST_LISTED]))
        meanings += "…" if count > _MOST_LISTED else "."
        named = {number for number in numbers if {str(number), f"{number}.0"} & set(self.names)}
        fit = (numbers - named) & set(range(count))
        others = numbers - named - fit
        # A -1 beside all the others is how data sets mark a row without a label.
        is_shifted = others and (0 not in numbers or count in numbers or (min(others) < 0 and count - 1 not in numbers))
        if fit and (named or is_shifted):
            raise ExplorerError(
                f"The labels go from {min(numbers)} to {max(numbers)}, and this model's are {meanings} "
                "Number them in the same way, or give their names."
            )
        is_named = self.names != [f"LABEL_{id}" for id in range(count)]
        return (f"The labels are numbers, and are read as {meanings}",) if fit and is_named else ()
