"""The job through `fit` and `predict`."""

from __future__ import annotations

import micrograd_runst as mg

from .jobs import Array, Job


def network(job: Job) -> mg.nn.MLP:
    inputs, *widths = job.widths
    model = mg.nn.MLP(
        inputs, widths, activation=job.activation, output_activation=job.output_activation
    )
    for layer, (weights, biases) in zip(model.layers, job.layers()):
        layer.weights, layer.biases = weights.T, biases
    return model


class Trainer:
    def __init__(self, job: Job) -> None:
        self.job, self.shuffler = job, job.shuffler()
        self.X, self.y = job.data()
        self.model = network(job)
        self.optimizer = getattr(mg.optim, job.optimizer)(self.model.parameters(), job.lr)

    def train(self) -> list[float]:
        history = mg.fit(
            self.model,
            self.X,
            self.y,
            loss=self.job.loss,
            optimizer=self.optimizer,
            epochs=self.job.epochs,
            batch_size=self.job.batch,
            shuffle=self.job.shuffle and self.shuffler.permutation,
            dtype=self.job.dtype,
            progress=False,
        )
        return list(history.loss)

    def predict(self) -> Array:
        return mg.predict(self.model, self.X, dtype=self.job.dtype)
