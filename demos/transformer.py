"""A tiny transformer, made of lists of Values, learns to write a character at a time.

    python demos/transformer.py

Its language has sentences like "one red cat naps" and "six shy owls run". To place the "s" it must
look back at the first word, which is what attention is for. The model has the shape of Andrej
Karpathy's microgpt: one layer, four heads, a width of 16.
"""

from __future__ import annotations

import random
import time
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

import micrograd_runst as mg

Vector = list[mg.Value]
Matrix = list[Vector]

WIDTH, HEAD_WIDTH, CONTEXT = 16, 4, 16


def linear(matrix: Matrix, x: Vector) -> Vector:
    return [mg.dot(row, x) for row in matrix]


def add(x: Vector, y: Vector) -> Vector:
    return [a + b for a, b in zip(x, y)]


def normalise(x: Vector) -> Vector:
    """Scale to a root mean square of 1."""
    scale = (mg.dot(x, x) / len(x) + 1e-5) ** -0.5
    return [a * scale for a in x]


def softmax(scores: Vector) -> Vector:
    top = max(score.data for score in scores)  # taken off, so that no exponential overflows
    weights = [(score - top).exp() for score in scores]
    total = sum(weights)
    return [weight / total for weight in weights]


def attend(query: Vector, keys: Matrix, values: Matrix) -> Vector:
    """Each head averages its part of the values, favouring those whose keys match the query."""
    result = []
    for start in range(0, WIDTH, HEAD_WIDTH):
        head = slice(start, start + HEAD_WIDTH)
        shares = softmax([mg.dot(query[head], key[head]) * HEAD_WIDTH**-0.5 for key in keys])
        result += [mg.dot(shares, column) for column in zip(*(value[head] for value in values))]
    return result


class Transformer(mg.nn.Module):
    def __init__(self, vocabulary: int, rng: random.Random) -> None:
        def matrix(rows: int, columns: int = WIDTH) -> Matrix:
            return [[mg.Value(rng.gauss(0, 0.1)) for _ in range(columns)] for _ in range(rows)]

        self.embeddings, self.positions = matrix(vocabulary), matrix(CONTEXT)
        self.query, self.key, self.value, self.merge = (matrix(WIDTH) for _ in range(4))
        self.expand, self.contract = matrix(4 * WIDTH), matrix(WIDTH, 4 * WIDTH)
        self.readout = matrix(vocabulary)

    def __call__(self, tokens: Sequence[Any]) -> Vector:
        """For each position in turn, a logit for each token that might come next."""
        keys, values, logits = [], [], []  # only of the tokens so far: none can see ahead
        for token, position in zip(tokens, self.positions):
            index = int(token.data if isinstance(token, mg.Value) else token)
            x = normalise(add(self.embeddings[index], position))

            keys.append(linear(self.key, x))
            values.append(linear(self.value, x))
            x = add(x, linear(self.merge, attend(linear(self.query, x), keys, values)))

            hidden = [unit.relu() for unit in linear(self.expand, normalise(x))]
            x = add(x, linear(self.contract, hidden))

            logits += linear(self.readout, x)
        return logits


def next_token_loss(logits: Vector, following: Sequence[Any]) -> mg.Value:
    vocabulary = len(logits) // len(following)
    losses = [
        -softmax(logits[i * vocabulary : (i + 1) * vocabulary])[int(token)].log()
        for i, token in enumerate(following)
    ]
    return sum(losses) / len(losses)


def language() -> list[str]:
    """Every correct sentence. Each is CONTEXT characters long."""
    words = ("one two six ten", "big old red shy wet", "bat cat dog hen owl pig", "dig hop nap run")
    return [
        f"{number} {kind} " + (f"{animal} {verb}s" if number == "one" else f"{animal}s {verb}")
        for number, kind, animal, verb in product(*map(str.split, words))
    ]


def write(model: Transformer, alphabet: str, count: int) -> list[str]:
    """`count` sentences, each character drawn from the model's odds given those before it."""
    rng = np.random.default_rng(0)
    tokens = np.zeros((count, CONTEXT + 1), int)
    for i in range(CONTEXT):
        logits = mg.predict(model, tokens[:, :-1]).reshape(count, CONTEXT, -1)[:, i]
        # The largest logit after adding Gumbel noise is a draw from the softmax.
        tokens[:, i + 1] = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    return ["".join(alphabet[token] for token in row[1:]) for row in tokens]


def main() -> None:
    rng, correct = random.Random(0), language()
    lessons = rng.sample(correct, len(correct) // 2)
    alphabet = "^" + "".join(sorted(set("".join(correct))))  # "^" starts a sentence
    tokens = np.array([[alphabet.index(letter) for letter in "^" + line] for line in lessons])

    model = Transformer(len(alphabet), rng)
    print(f"Training {len(model.parameters()):,} parameters on {len(lessons)} sentences.")
    start = time.perf_counter()
    history = mg.fit(
        model,
        tokens[:, :-1],
        tokens[:, 1:],
        loss=next_token_loss,
        optimizer=mg.optim.Adam(model.parameters(), lr=0.003),
        epochs=30,
        batch_size=8,
        seed=0,
        strict=True,
    )
    seconds = time.perf_counter() - start
    print(f"Loss {history.loss[0]:.2f} at first, {history.loss[-1]:.2f} after {seconds:.1f} s.\n")

    samples = write(model, alphabet, 100)
    print(*samples[:10], sep="\n")
    good = [sample for sample in samples if sample in correct]
    new = [sample for sample in good if sample not in lessons]
    print(f"\nOf {len(samples)} samples, {len(good)} are correct, and {len(new)} of those are new.")


if __name__ == "__main__":
    main()
