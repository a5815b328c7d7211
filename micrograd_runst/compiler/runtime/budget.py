"""When compiling is still worth a try. It goes by counts and not by a clock, so runs repeat."""

from __future__ import annotations

from collections import Counter

FREE_COMPILES = 24
HITS_FOR_A_COMPILE = 256
FREE_FAILURES = 4  # for one shape of arguments: another call may take a path that does compile
FREE_OBJECTS = 6
MISSES_TO_REST = 32  # more than there were hits
MOST_KEYS = 4096


class Budget:
    def __init__(self) -> None:
        self.hits = 0
        self.rest = 0  # calls to run plainly, without even looking for compiled code
        self._compiles = self._hits_counted = self._excess = self._rests = 0
        self._misses: Counter[object] = Counter()
        self._failures: Counter[object] = Counter()

    def allows(self, key: object, has_objects: bool) -> bool:
        """Whether to compile for this miss. Past the free tries, the 8th, the 64th, and so on."""
        if len(self._misses) > MOST_KEYS:
            self._misses.clear()
            self._failures.clear()
        self._misses[key] += 1
        has_credit = self._compiles < FREE_COMPILES + self.hits // HITS_FOR_A_COMPILE
        if has_objects and self._misses[key] == 1:  # which may well never be seen again
            has_credit &= self._compiles < FREE_OBJECTS or self.hits >= 2 * self._compiles
        is_due = (n := self._misses[key]) > 1 and n == 8 ** (n.bit_length() // 3)
        if allowed := is_due or (has_credit and self._failures[key] < FREE_FAILURES):
            self._compiles += 1
        return allowed

    def has_failed(self, key: object) -> bool:
        return key in self._failures

    def note_failure(self, key: object) -> None:
        self._failures[key] += 1

    def note_plain_run(self) -> None:
        """If most calls miss, rest, for twice as long each time."""
        new_hits, self._hits_counted = self.hits - self._hits_counted, self.hits
        self._excess = max(self._excess - new_hits, 0) + 1
        if self._excess >= MISSES_TO_REST:
            self._excess, self._rests = MISSES_TO_REST // 2, self._rests + 1
            self.rest = MISSES_TO_REST << min(self._rests, 12)
