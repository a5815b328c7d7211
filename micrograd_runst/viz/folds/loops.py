"""Find the time steps: bundles that do the same things again, to the results of the last time."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from .bundles import Bundle

LONGEST_STEP = 200  # in bundles
FEWEST_STEPS = 3

Steps = list[list[Bundle]]


def find_loops(bundles: list[Bundle]) -> Iterator[Steps]:
    """Cut `bundles` into loops, and the stretches between them, which count as one step each."""
    bundles = _prepared_first(bundles)
    codes: dict[Hashable, int] = {}
    deeds = [codes.setdefault((bundle.op, bundle.layer), len(codes)) for bundle in bundles]
    place = {bundle: i for i, bundle in enumerate(bundles)}

    def length(start: int, period: int) -> int:
        """How far the bundles from `start` repeat themselves, each step feeding the next."""
        stop, fed = start + period, start + period
        while stop < len(deeds) and deeds[stop] == deeds[stop - period] and stop - fed < period:
            step = stop - (stop - start) % period
            if any(step - period <= place[x] < step for x in bundles[stop].inputs):
                fed = step + period
            stop += 1
        return min(stop, fed + period - 1) - start

    done = start = 0
    while start < len(bundles):
        best, period = 0, 1
        for candidate in range(1, min(LONGEST_STEP, (len(deeds) - start) // FEWEST_STEPS) + 1):
            # A longer step is tried only if it reaches past the best so far.
            may_win = deeds[start + candidate] == deeds[start] and candidate * 2 > best
            if may_win and best < (found := length(start, candidate)) >= FEWEST_STEPS * candidate:
                best, period = found, candidate
        if not best:
            start += 1
            continue
        # Spare bundles could go before the loop or after it. A step begins with its layer.
        stop = start + best
        beginnings = range(start, start + best % period + 1)
        start = next((i for i in beginnings if bundles[i].layer), start)
        spare = (stop - start) % period
        if spare <= period // 2:  # or else they are a last step, with a part that nothing needed
            stop -= spare
        yield [bundles[done:start]]
        yield [bundles[i : min(i + period, stop)] for i in range(start, stop, period)]
        start = done = stop
    yield [bundles[done:]]


def _prepared_first(bundles: list[Bundle]) -> list[Bundle]:
    """Reorder the bundles so that those which serve every time step come before the first step.

    One such bundle is whatever all the steps do to their own inputs.
    """
    prepared: set[Bundle] = set()
    for bundle in reversed(bundles):
        sizes = [len(consumer.units) for consumer in bundle.consumers]
        steps_served = min(len(sizes), len(bundle.units) // max(sizes, default=1))
        if steps_served >= FEWEST_STEPS or not prepared.isdisjoint(bundle.consumers):
            prepared.add(bundle)
    return sorted(bundles, key=lambda bundle: bundle not in prepared)
