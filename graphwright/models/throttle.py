"""The limit on calls in flight, which follows what the server will take."""

import threading

from graphwright.concurrency import Slots


class Throttle:
    """A 429 lowers the limit to the calls that the server did accept; clean rounds raise it again, ever faster.

    Halving, as TCP does, would idle a quarter of a server whose limit is a number of calls in flight.
    """

    def __init__(self, most: int) -> None:
        self.slots = Slots(most)
        self.successes = 0
        self.most = most
        self._clean = 0
        self._step = 1
        self._lock = threading.Lock()

    def cap(self, most: int) -> None:
        with self._lock:
            self.most = min(self.most, most)
            self.slots.resize(min(self.slots.size, most))

    def refused(self) -> bool:
        """Note a 429, with the slot still held. Returns whether this call was the only one in flight."""
        with self._lock:
            others = self.slots.in_use - 1
            self.slots.resize(max(1, min(self.slots.size, others)))
            self._clean, self._step = 0, 1
            return others == 0

    def succeeded(self) -> None:
        with self._lock:
            self.successes += 1
            self._clean += 1
            if self.slots.size < self.most and self._clean >= self.slots.size:
                self.slots.resize(min(self.most, self.slots.size + self._step))
                self._clean, self._step = 0, self._step * 2
