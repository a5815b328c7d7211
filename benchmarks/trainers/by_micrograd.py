"""A ReLU, mean-squared-error, SGD job with one output, in micrograd."""

from __future__ import annotations

from statistics import fmean

from micrograd.nn import MLP

from .jobs import Array, Job


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.shuffler = job, job.shuffler()
        self.X, self.y = job.data()
        self.model = MLP(job.widths[0], list(job.widths[1:]))
        for layer, (weights, biases) in zip(self.model.layers, job.layers()):
            for neuron, column, bias in zip(layer.neurons, weights.T.tolist(), biases.tolist()):
                for p, number in zip(neuron.parameters(), [*column, bias]):
                    p.data = number

    def train(self) -> list[float]:
        return [self.epoch() for _ in range(self.job.epochs)]

    def epoch(self) -> float:
        batches = self.shuffler.permutation(self.job.samples).reshape(-1, self.job.batch)
        return fmean(map(self.step, self.X[batches], self.y[batches]))

    def step(self, X: Array, y: Array) -> float:
        pairs = zip(X.tolist(), y.ravel().tolist())
        loss = sum((self.model(x) - target) ** 2 for x, target in pairs) / len(X)
        self.model.zero_grad()
        loss.backward()
        for p in self.model.parameters():
            p.data -= self.job.lr * p.grad
        return loss.data
