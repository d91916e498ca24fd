"""Assigns templates to the slots of a pool on the device."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable

from siam_tracker_core.common.arrays import Float32Array


class TemplateSlots:
    """Uploads a template when it is first seen. When the pool is full, the least recently used one is evicted."""

    def __init__(self, slot_count: int, upload: Callable[[int, Float32Array], None]) -> None:
        self._upload = upload
        self._free = list(reversed(range(slot_count)))
        # Holding the template keeps Python from giving its id to another.
        self._resident: OrderedDict[int, tuple[int, Float32Array]] = OrderedDict()

    def find_slot(self, template: Float32Array) -> int:
        key = id(template)
        if key not in self._resident:
            if not self._free:
                self._free.append(self._resident.popitem(last=False)[1][0])
            self._upload(self._free[-1], template)  # if this fails, the slot stays free
            self._resident[key] = self._free.pop(), template
        self._resident.move_to_end(key)
        return self._resident[key][0]
