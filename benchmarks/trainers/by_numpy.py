"""A tanh, mean-squared-error, SGD job in NumPy, with the gradients written out."""

from __future__ import annotations

import numpy as np

from .jobs import Array, Job


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.shuffler, self.layers = job, job.shuffler(), job.layers()
        self.X, self.y = job.data()

    def train(self) -> list[float]:
        return [self.epoch() for _ in range(self.job.epochs)]

    def epoch(self) -> float:
        batches = self.shuffler.permutation(self.job.samples).reshape(-1, self.job.batch)
        return float(np.mean([self.step(x, y) for x, y in zip(self.X[batches], self.y[batches])]))

    def step(self, x: Array, y: Array) -> float:
        inputs = [x]
        for weights, biases in self.layers[:-1]:
            inputs.append(np.tanh(inputs[-1].dot(weights) + biases))
        weights, biases = self.layers[-1]
        error = inputs[-1].dot(weights) + biases - y
        change = error * (2 * self.job.lr / error.size)
        for (weights, biases), below in zip(self.layers[::-1], inputs[::-1]):
            weight_change = below.T.dot(change)
            biases -= change.sum(axis=0)
            if below is not x:
                change = change.dot(weights.T) * (1 - below * below)
            weights -= weight_change
        return np.vdot(error, error) / error.size
