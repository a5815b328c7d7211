"""Tables whose rows are fetched and updated whole, against the same steps taken plainly."""

import numpy as np
import pytest

import micrograd_runst as mg
from micrograd_runst import losses, nn, optim
from micrograd_runst.compiler import program

OPTIMISERS = {
    "sgd": lambda params: optim.SGD(params, 0.05),
    "decay": lambda params: optim.SGD(params, 0.05, momentum=0.5, weight_decay=0.1),
    "adam": lambda params: optim.Adam(params, 0.01, eps=1e-3),
    "partly frozen": lambda params: optim.SGD(params[::-1][::2], 0.05),
}


class Words(nn.Module):
    def __init__(self, width, use):
        self.first, self.second = nn.Embedding(70, width, seed=0), nn.Embedding(9, width, seed=1)
        self.use = use

    def __call__(self, x):
        return mg.sum([each.tanh() for each in self.use(self, x)])


def averaged(model, x):
    return [mg.sum(column) / len(x) for column in zip(*model.first(x))]


def two_tables(model, x):
    return [a * b for a, b in zip(model.first(x[0]), model.second(x[1] % 9))]


def reversed_columns(model, x):
    return [a * b for a, b in zip(model.first(x[0]), model.first(x[1])[::-1])]


def some_columns(model, x):
    return [a * (i + 1) for i, a in enumerate(model.first(x[0])) if i % 5 != 3] + model.first(x[1])


def tied(model, x):
    return [mg.dot(row, averaged(model, x)) / 9 for row in model.first.rows]


def computed_table(model, x):
    table = [[a * b for a, b in zip(row, model.second.rows[0])] for row in model.second.rows]
    return [a - b / 2 for a, b in zip(mg.take(table, x[0] % 9), mg.take(table, x[1] % 9))]


@pytest.mark.parametrize(
    ("use", "width", "optimiser", "batch"),
    [
        (averaged, 16, "sgd", 8),
        (averaged, 19, "adam", 5),
        (averaged, 3, "decay", 16),
        (averaged, 43, "sgd", 1),
        (averaged, 12, "partly frozen", 8),
        (two_tables, 11, "sgd", 8),
        (two_tables, 16, "adam", 3),
        (reversed_columns, 12, "sgd", 8),
        (reversed_columns, 9, "adam", 8),
        (some_columns, 14, "sgd", 4),
        (some_columns, 14, "adam", 4),
        (tied, 8, "sgd", 8),
        (computed_table, 10, "adam", 8),
    ],
)
def test_training_moves_the_rows_as_plain_steps_do(use, width, optimiser, batch):
    rng = np.random.default_rng(0)
    X, y = rng.choice([0, 1, 2, 30, 68, 69], (19, 4)), rng.normal(size=19)  # with many repeats
    compiled, plain = models = Words(width, use), Words(width, use)
    fast, slow = (OPTIMISERS[optimiser](model.parameters()) for model in models)
    mg.fit(compiled, X, y, optimizer=fast, epochs=1, batch_size=batch, shuffle=False, strict=True)
    for start in range(0, len(X), batch):
        rows = list(zip(X[start:][:batch].tolist(), y[start:].tolist()))
        plain.zero_grad()
        (sum(losses.mse(plain(x), target) for x, target in rows) / len(rows)).backward()
        slow.step()
    weights = [[p.data for p in model.parameters()] for model in models]
    np.testing.assert_allclose(*weights, atol=1e-11, equal_nan=False)
    expected = [[plain(x).data] for x in X.tolist()]
    np.testing.assert_allclose(mg.predict(compiled, X), expected, atol=1e-10)


def test_a_wide_table_is_fetched_and_updated_by_rows(monkeypatch):
    plans, engines = [], program._engines
    monkeypatch.setattr(program, "_engines", lambda plan: plans.append(plan) or engines(plan))
    model = Words(64, averaged)
    mg.fit(model, np.ones((8, 4)), np.ones(8), optimizer=optim.SGD(model.parameters(), 0.01))
    kernels = [kernel for plan in plans for kernel in plan.linked.kernels]
    assert [kernel.columns for kernel in kernels if hasattr(kernel, "columns")] == [64]
    assert any(op == "take_row" for k in kernels if hasattr(k, "nest") for op, *_ in k.nest.body)


def test_a_row_out_of_range_is_an_error():
    model = Words(16, averaged)
    with pytest.raises(IndexError, match="Row 1"):
        mg.predict(model, [[0, 1], [2, 70]])
