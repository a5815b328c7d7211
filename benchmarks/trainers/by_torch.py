"""A tanh, mean-squared-error, SGD job in eager PyTorch."""

from __future__ import annotations

import torch

from .jobs import Job

torch.set_num_threads(1)  # at these sizes, more threads only wait for each other


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.shuffler = job, job.shuffler()
        self.X, self.y = map(torch.tensor, job.data())
        self.layers = [
            [torch.tensor(array, requires_grad=True) for array in layer] for layer in job.layers()
        ]
        self.optimizer = torch.optim.SGD([p for layer in self.layers for p in layer], job.lr)

    def train(self) -> list[float]:
        return [self.epoch() for _ in range(self.job.epochs)]

    def epoch(self) -> float:
        order = torch.from_numpy(self.shuffler.permutation(self.job.samples))
        batches = order.view(-1, self.job.batch)
        return sum(map(self.step, self.X[batches], self.y[batches])) / len(batches)

    def step(self, x: torch.Tensor, y: torch.Tensor) -> float:
        for weights, biases in self.layers[:-1]:
            x = torch.addmm(biases, x, weights).tanh()
        weights, biases = self.layers[-1]
        loss = torch.nn.functional.mse_loss(torch.addmm(biases, x, weights), y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()
