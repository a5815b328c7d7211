"""Tell a batch of samples from other reuses of a layer, such as the positions of a convolution.

The graph does not say which it is. So the word "sample" needs evidence, and "position" is the rest.
"""

from __future__ import annotations

from collections import Counter

from ...engine import Value
from .bundles import Bundle
from .stages import activation_of
from .units import connected


def count_samples(bundles: list[Bundle]) -> int:
    """How many samples go through the layers, each by itself. 0 if that is not what happens."""
    layers = [bundle for bundle in bundles if bundle.layer]
    n = min(map(uses_of, layers), default=0)
    if n < 2:
        return 0
    layers = [layer for layer in layers if uses_of(layer) == n]
    per_sample = [x for x in bundles if x.depth and len(x.units) % n == 0]
    # With no second layer and no loss for each, they could as well be the windows of one image.
    goes_on = set(per_sample).difference([layers[0], *activation_of(layers[0])])
    if not goes_on or any(map(_slides, layers)):
        return 0
    group = connected([unit for bundle in per_sample for unit in bundle.units])
    units = [(layer, unit) for layer in layers for unit in layer.units]
    stay_apart = len({(x, unit.weights, group.get(unit.result)) for x, unit in units}) == len(units)
    return n if stay_apart else 0


def uses_of(layer: Bundle) -> int:
    """How often each of its neurons is used."""
    return max(Counter(unit.weights for unit in layer.units).values())


def _slides(layer: Bundle) -> bool:
    """Whether an input meets different weights of one neuron, as under a window that moves."""
    met: dict[Value, int] = {}
    uses = (x for x in layer.units if x.weights == layer.units[0].weights)
    fed = ([x for x in dict.fromkeys(unit.inputs) if x not in set(unit.weights)] for unit in uses)
    return any(met.setdefault(x, k) != k for inputs in fed for k, x in enumerate(inputs))
