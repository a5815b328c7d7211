"""Optimisers and learning-rate schedules, with PyTorch's update rules.

Everything that changes from step to step is kept in a Value, and listed by `state()`. That is what
lets the same code run as plain Python, under `jit` and inside `fit`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from .core import floats
from .core.arguments import as_count
from .core.floats import Number, Traced
from .core.wide import relink
from .engine import LEAF, Value


class Optimizer:
    """Moves parameters against their gradients. A subclass writes `update`, for one parameter."""

    _patience: dict[str, Any] | None = None  # what `fit` needs to go on with a run that has it

    def __init__(self, params: Iterable[Value], lr: float, *, slots: int = 0) -> None:
        """`slots` is how many Values of memory `update` needs for each parameter."""
        # Without repeats, so that a shared weight is updated once.
        self.params = list(dict.fromkeys(params)) if isinstance(params, Iterable) else []
        if not self.params or not all(isinstance(p, Value) for p in self.params):
            raise ValueError("An optimiser needs a list of Values: pass model.parameters().")
        for p in self.params:
            if p._a is not None or p._wide:  # Value(2.0) * 0.1: only a leaf adds up its gradients
                relink(p, LEAF, None)
        self.memory = [[Value(0.0) for _ in self.params] for _ in range(slots)]
        self.steps = Value(0.0)
        self.rate = Value(0.0)
        self.lr = lr

    @property
    def lr(self) -> Number:
        """The learning rate. Set it at any time: compiled code reads it afresh."""
        return self.rate.data

    @lr.setter
    def lr(self, rate: Number) -> None:
        is_known = not isinstance(rate, Traced)
        self.rate.data = _in_range("lr", rate) if is_known or floats.is_rare(rate < 0) else rate

    def state(self) -> list[Value]:
        """The optimiser's own Values: its rate, its count of steps, and its memory."""
        return [self.rate, self.steps, *(value for slot in self.memory for value in slot)]

    def zero_grad(self) -> None:
        for p in self.params:
            p.grad = 0

    def step(self) -> None:
        """Move every parameter, using its `.grad`."""
        self.begin_step()
        for values in zip(self.params, *self.memory):
            self.update(*values)

    def begin_step(self) -> None:
        """The part of a step that all parameters share."""
        self.check_memory()
        self.steps.data += 1

    def check_memory(self) -> None:
        """Refuse parameters that were added after the optimiser was made."""
        if self.memory and len(self.memory[0]) != len(self.params):
            raise ValueError(
                f"This optimiser was made for {len(self.memory[0])} parameter(s), but its `params` "
                f"now has {len(self.params)}. Make a new optimiser with all of them."
            )

    def update(self, p: Value, /, *memory: Value) -> None:
        """Change `p.data`, and the `.data` of this parameter's own memory."""
        raise NotImplementedError


class SGD(Optimizer):
    """Gradient descent, with momentum if asked. Nesterov's looks one step ahead."""

    nesterov = False

    def __init__(
        self,
        params: Iterable[Value],
        lr: float,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        *,
        nesterov: bool = False,
    ) -> None:
        super().__init__(params, lr, slots=1 if momentum else 0)
        self._momentum = _in_range("momentum", momentum)
        self.weight_decay = _in_range("weight_decay", weight_decay)
        self.nesterov = nesterov

    @property
    def momentum(self) -> float:
        return self._momentum

    def update(self, p: Value, /, *memory: Value) -> None:
        direction = _decayed_gradient(p, self.weight_decay)
        for velocity in memory:
            velocity.data = moving = self.momentum * velocity.data + direction
            direction = direction + self.momentum * moving if self.nesterov else moving
        p.data -= self.lr * direction


class Adam(Optimizer):
    """Steps scaled by running averages of the gradient and its square (Kingma and Ba, 2015)."""

    def __init__(
        self,
        params: Iterable[Value],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, lr, slots=2)
        self.betas = tuple(_in_range("each of betas", beta, below=1) for beta in betas)
        self.eps = _in_range("eps", eps)
        self.weight_decay = _in_range("weight_decay", weight_decay)
        self._corrections = [Value(1.0), Value(1.0)]

    def state(self) -> list[Value]:
        return [*super().state(), *self._corrections]

    def begin_step(self) -> None:
        super().begin_step()
        # The averages start at 0, so they are short by 1 - beta**t. expm1 keeps that accurate.
        for correction, beta in zip(self._corrections, self.betas):
            correction.data = -1 / floats.expm1(self.steps.data * floats.log(beta))

    def update(self, p: Value, /, *memory: Value) -> None:
        self._move(p, _decayed_gradient(p, self.weight_decay), *memory)

    def _move(self, p: Value, gradient: Number, mean: Value, square: Value) -> None:
        beta1, beta2 = self.betas
        for_mean, for_square = self._corrections
        mean.data = beta1 * mean.data + (1 - beta1) * gradient
        square.data = beta2 * square.data + (1 - beta2) * gradient * gradient
        spread = floats.sqrt(square.data * for_square.data) + self.eps
        p.data -= self.lr * for_mean.data * mean.data / spread


class AdamW(Adam):
    """Adam that shrinks the weights directly (Loshchilov and Hutter, 2019)."""

    def update(self, p: Value, /, *memory: Value) -> None:
        if self.weight_decay:
            p.data *= 1 - self.lr * self.weight_decay
        self._move(p, p.grad, *memory)


@dataclass(frozen=True)
class ExponentialDecay:
    """A schedule: the rate is `lr` in epoch 0, and is multiplied by `gamma` after each epoch."""

    lr: float
    gamma: float

    def __call__(self, epoch: int) -> float:
        return self.lr * self.gamma**epoch


@dataclass(frozen=True)
class CosineDecay:
    """A schedule: half a cosine wave from `lr` down to `final_lr`, reached after `epochs`."""

    lr: float
    epochs: int
    final_lr: float = 0.0

    def __post_init__(self) -> None:
        as_count(self.epochs, "epochs")

    def __call__(self, epoch: int) -> float:
        remaining = (1 + math.cos(math.pi * min(epoch / self.epochs, 1))) / 2
        return self.final_lr + (self.lr - self.final_lr) * remaining


def _decayed_gradient(p: Value, weight_decay: float) -> Number:
    return p.grad + weight_decay * p.data if weight_decay else p.grad


def _in_range(name: str, number: float, below: float = math.inf) -> float:
    if not 0 <= number < below:
        raise ValueError(f"{name} must be at least 0 and below {below}, but it is {number}.")
    return float(number)
