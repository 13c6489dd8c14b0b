"""Which of many streams a file may go on from. Comparing each with all the others takes minutes for thousands."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from typing import Any, Generic, TypeVar

FEW = 32  # streams, of which all are looked at
NEAREST = 2  # on either side, in each order

Item = TypeVar("Item")


class Neighbours(Generic[Item]):
    """Items in three orders: by a name, by that name backwards, and by a time.

    One asset's files differ in a date, which stands before or after its name, so they lie side by side in an order.
    """

    def __init__(self) -> None:
        self.items: list[Item] = []
        self._orders: tuple[list[tuple[Any, int]], ...] = [], [], []
        self._places: dict[Item, tuple[int, tuple[str, str, float]]] = {}

    def put(self, item: Item, name: str, time: float) -> None:
        """Add an item, or move it."""
        if item not in self._places:
            self.items.append(item)
        place, old = self._places.get(item, (len(self.items) - 1, ()))
        for order, key in zip(self._orders, old, strict=False):
            del order[bisect_left(order, (key, place))]
        self._places[item] = place, (name, name[::-1], time)
        for order, key in zip(self._orders, self._places[item][1], strict=True):
            insort(order, (key, place))

    def near(self, name: str, time: float) -> Iterable[Item]:
        if len(self.items) <= FEW:
            return self.items
        places = set[int]()
        for order, key in zip(self._orders, (name, name[::-1], time), strict=True):
            at = bisect_left(order, (key, -1))
            places.update(place for _, place in order[max(at - NEAREST, 0) : at + NEAREST])
        return [self.items[place] for place in sorted(places)]
