"""Find the cause of a wrong number.

Different mistakes give the same wrong number: a gradient of 0 has half a dozen causes. So the
class is first put through small experiments on the op alone, each of which catches one mistake in
the act. If none does, the numbers and the problem's own hint have to do.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from .answers import Nodes, close, run
from .problems import ADDITION, BACKWARD, BAD_STEP, Problem, Topic
from .report import Failure
from .slopes import attributes, stores_slopes

SUM = Topic("+", ADDITION)  # the op with which to experiment on backward()


class Bench:
    """One op on fresh leaves, as often as the experiments need it."""

    def __init__(self, cls: type, topic: Topic) -> None:
        self.cls, self.op, self.problem = cls, topic.name, topic.problems[0]
        self.inputs = self.problem.inputs()[0]

    def leaves(self) -> Nodes:
        return {name: self.cls(x) for name, x in self.inputs.items()}

    def result(self, leaves: Nodes) -> Any:
        return run(self.problem.code, dict(leaves))["y"]

    def gradients(self, **at_first: float) -> dict[str, float]:
        leaves = self.leaves()
        y = self.result(leaves)
        for name, grad in at_first.items():
            leaves[name].grad = grad
        y.backward()
        return {name: node.grad for name, node in (leaves | {"y": y}).items()}


def steps_of(node: Any) -> dict[str, Callable[..., Any]]:
    """The functions that a node holds, such as micrograd's `_backward`."""
    return {name: step for name, step in attributes(node).items() if callable(step)}


def starts_above_zero(bench: Bench) -> str | None:
    if bench.leaves()["a"].grad:
        return "a new Value already has a gradient. Each grad starts at 0."
    return None


def changes_data(bench: Bench) -> str | None:
    leaves = bench.leaves()

    def changed() -> bool:
        return any(leaves[name].data != x for name, x in bench.inputs.items())

    if changed():
        return "a new Value must keep its number in .data."
    y = bench.result(leaves)
    if changed():
        return f"{bench.op} changes its operand's data. It must make a new Value."
    y.backward()
    return "the backward pass changes .data. It must add to .grad." if changed() else None


def attaches_step_elsewhere(bench: Bench) -> str | None:
    leaves = bench.leaves()
    before = [steps_of(leaf) for leaf in leaves.values()]
    y = bench.result(leaves)
    if before != [steps_of(leaf) for leaf in leaves.values()]:
        return (
            f"{bench.op} attaches its step to an operand, and so replaces that operand's own. It "
            "belongs to the result: write out._backward = _backward, not self._backward."
        )
    if "backward" in steps_of(y):
        return f"{bench.op} hides the method backward(). Its step goes in out._backward."
    return None


def reads_operands_grad(bench: Bench) -> str | None:
    """What an operand's grad held at first may be kept or lost, but must move nothing else."""
    usual, extra = bench.gradients(), 0.375
    for leaf in bench.inputs:
        for name, grad in bench.gradients(**{leaf: extra}).items():
            moved = grad - usual[name]
            if not (close(moved, 0) or (name == leaf and close(moved, extra))):
                return (
                    f"the step of {bench.op} reads an operand's grad, such as self.grad. An "
                    "operand gains its local slope, made from .data, times the result's grad: "
                    "out.grad."
                )
    return None


def has_no_seed(bench: Bench) -> str | None:
    if bench.op == "+" and not any(bench.gradients().values()):
        return "backward() must start by setting its own grad to 1."
    return None


def misses_the_step(bench: Bench) -> str | None:
    """Spy on the result's step: is it there, is it run, and what does it have to pass on?"""
    leaves = bench.leaves()
    y, idle = bench.result(leaves), steps_of(leaves["a"])
    for name, step in steps_of(y).items():
        if name in idle and step.__code__ is idle[name].__code__:
            return f"{bench.op} must attach its step to its result: out.{name} = {name}."
        passed_on: list[float] = []
        setattr(y, name, lambda *_, grads=passed_on: grads.append(y.grad))
        y.backward()
        if not passed_on:
            return (
                f"backward() never runs its own node's step. Check that the order is built, that "
                f"it includes self, and that each step is called, with brackets: node.{name}()."
            )
        if passed_on == [0] and y.grad:
            return "backward() must start by setting its own grad to 1, before it runs any step."
        break
    return None


def takes_order_from_a_set(bench: Bench) -> str | None:
    """A set's order follows addresses in memory, so equal sums then reach different terms."""
    sums = [[bench.cls(1.5 + k) for k in range(6)] for _ in range(20)]
    for total in [sum(rest, first) for first, *rest in sums]:
        total.backward()
    if bench.op == "+" and len({tuple(x.grad != 0 for x in terms) for terms in sums}) > 1:
        return (
            "backward() runs its steps in an order that varies. A set has no order: append each "
            "node to a list after its operands, and walk that list in reverse."
        )
    return None


# A class that stores its slopes has no steps to watch, and its backward() is graded by itself.
ON_STORED_SLOPES = (starts_above_zero, changes_data)
ON_BACKWARD = (changes_data, has_no_seed, takes_order_from_a_set)
ON_STEPS = (
    starts_above_zero,
    changes_data,
    attaches_step_elsewhere,
    reads_operands_grad,
    has_no_seed,
    misses_the_step,
    takes_order_from_a_set,
)


def cause_in_backward(cls: type, problem: Problem, failure: Failure) -> str:
    """Name the mistake in backward(), given that the slopes which the ops store are right."""
    if cause := _first_finding(ON_BACKWARD, Bench(cls, SUM)):
        return cause
    if problem.if_repeated and _is_repeated(failure):
        return problem.if_repeated
    return problem.hint if problem in BACKWARD else problem.if_in_backward or BAD_STEP


def cause_of_wrong_answer(cls: type, topic: Topic, problem: Problem, failure: Failure) -> str:
    """Name the mistake that makes the class fail this problem."""
    has_steps = not stores_slopes(cls)
    bench = Bench(cls, SUM if topic.name == "backward" else topic)
    if cause := _first_finding(ON_STEPS if has_steps else ON_STORED_SLOPES, bench):
        return cause
    (value, *right), (got_value, *got) = failure.expected.values(), failure.actual.values()

    def got_is(*numbers: float) -> bool:
        return len(numbers) == len(got) and all(map(close, got, numbers))

    if not close(got_value, value):
        return problem.if_wrong_value
    if problem.if_zero and not any(got[:2]):
        return problem.if_zero
    if problem is topic.problems[0]:
        if got_is(*(-x for x in right)):
            return f"the sign is wrong: {problem.hint}"
        if got_is(*right[::-1]):
            return f"the two slopes are swapped: {problem.hint}"
        if has_steps and got_is(*(x * value for x in right)):
            return f"{topic.name} multiplies by the result's data, where out.grad belongs."
        if got_is(sum(right), 0) or got_is(0, sum(right)):
            return f"{topic.name} gives both shares to one operand: one is for self, one for other."
    if problem.if_repeated and _is_repeated(failure):
        return problem.if_repeated
    return problem.hint


def _first_finding(experiments: Iterable[Callable[[Bench], str | None]], bench: Bench) -> str:
    for experiment in experiments:
        with suppress(Exception):  # a class of another design, to which it does not apply
            if cause := experiment(bench):
                return cause
    return ""


def _is_repeated(failure: Failure) -> bool:
    """Whether every gradient is the same whole multiple of the right one."""
    (_, *right), (_, *got) = failure.expected.values(), failure.actual.values()
    return any(all(close(y, n * x) for x, y in zip(right, got)) for n in range(2, 9))
