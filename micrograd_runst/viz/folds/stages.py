"""Join bundles into stages: each is one worth a name, and those that lead only to it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from ...engine import Value, operands
from .bundles import Bundle, family_of
from .units import Unit


@dataclass(eq=False)
class Stage:
    bundles: list[Bundle]  # in topological order. Only the last is used from outside
    idiom: str = ""  # "layer", "softmax" and so on

    @property
    def units(self) -> list[Unit]:
        return [unit for bundle in self.bundles for unit in bundle.units]


def find_stages(bundles: list[Bundle], names: Mapping[Value, str]) -> list[Stage]:
    """The stages, in topological order."""
    stage_of: dict[Bundle, Stage] = {}
    within = set(bundles)
    for bundle in bundles:
        for idiom in _idioms(bundle):
            if within.issuperset(idiom.bundles) and stage_of.keys().isdisjoint(idiom.bundles):
                stage_of.update(dict.fromkeys(idiom.bundles, idiom))
    for bundle in reversed(bundles):
        if bundle not in stage_of:
            home, *others = {stage_of.get(consumer) for consumer in bundle.consumers} or {None}
            if others or not home or home.idiom or _is_landmark(bundle, names):
                home = Stage([])
            home.bundles.append(bundle)
            stage_of[bundle] = home
    for stage in set(stage_of.values()):
        if not stage.idiom:
            stage.bundles.reverse()
    return [stage_of[bundle] for bundle in bundles if stage_of[bundle].bundles[-1] is bundle]


def variable(bundle: Bundle, names: Mapping[Value, str]) -> str:
    """The variable that holds all of its results, if there is one."""
    return family_of(names.get(unit.result, "") for unit in bundle.units)


def _is_landmark(bundle: Bundle, names: Mapping[Value, str]) -> bool:
    """Whether a stage should end here: at a variable, or where many numbers are to become one."""
    is_reduced = len(bundle.units) > 1 and all(len(x.units) == 1 for x in bundle.consumers)
    return is_reduced or bool(variable(bundle, names))


def _idioms(bundle: Bundle) -> Iterator[Stage]:
    """The well-known pieces that start from `bundle`."""
    if bundle.layer:
        yield Stage([bundle, *activation_of(bundle)], "layer")
    for total in bundle.consumers:
        if not (route := _back_to_its_terms(bundle, total)):
            continue
        ops = {step.op for step in route}
        if bundle.op == "exp" and len(bundle.consumers) == 2:
            yield Stage([*_shift(bundle.inputs, [bundle]), bundle, *route], "softmax")
        elif (
            "logsumexp" in ops and route[-1].op == "-" and len(route[-1].units) == len(total.units)
        ):
            last = route[-1]
            ignoring = [x for x in last.consumers if x.op == "where" and last.consumers == [x]]
            yield Stage([*_shift([bundle], [total, last]), *route, *ignoring], "cross_entropy")
        elif total.op == "dot" and ops & {"**-0.5", "**0.5", "sqrt"}:
            yield Stage(route, "normalise")


def activation_of(sums: Bundle) -> list[Bundle]:
    """The function that each of a layer's sums goes through, and nowhere else, if there is one."""
    if len(sums.consumers) != 1:
        return []
    after = sums.consumers[0]
    is_function = after.op[:1].isalpha() and after.op not in ("sum", "neg", "exp")
    arguments = [operands(unit.result) for unit in after.units]
    is_one_each = len(set(arguments)) == sum(map(len, arguments)) == len(sums.units)
    return [after] if is_function and is_one_each else []


def _back_to_its_terms(terms: Bundle, total: Bundle) -> list[Bundle]:
    """The way from a `total` of some `terms` to where it meets them again, as in `x / sum(x)`."""
    if total.op not in ("sum", "dot", "logsumexp") or total.inputs != [terms] or total.layer:
        return []
    route = [total]
    while len(route[-1].consumers) == 1 and len(route) < 8:
        route.append(following := route[-1].consumers[0])
        if len(following.inputs) > 1:
            return route if set(following.inputs) == {terms, route[-2]} else []
    return []


def _shift(candidates: list[Bundle], users: list[Bundle]) -> list[Bundle]:
    """The subtraction of the largest logit, if there is one."""
    return [
        bundle
        for bundle in candidates
        if bundle.op in ("-", "sum") and len(bundle.inputs) <= 1
        if set(bundle.consumers) == set(users)
    ]
