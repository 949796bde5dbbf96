"""A view whose open page decides how the room is split."""

from typing import Generic, Protocol, TypeVar

from explorer.app.views.base import View


class Splitting(Protocol):
    split_from: int
    has_side: bool

    def side_width(self, width: int) -> int: ...


P = TypeVar("P", bound=Splitting)


class PagedView(View, Generic[P]):
    _pages: dict[str | None, P]

    @property
    def _open(self) -> P:
        return self._pages[self.page]

    @property
    def split_from(self) -> int:
        return self._open.split_from

    @property
    def has_side(self) -> bool:
        return self._open.has_side

    def side_width(self, width: int) -> int:
        return self._open.side_width(width)
