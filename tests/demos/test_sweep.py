"""demos/sweep.py gives the same bits wherever its runs are sent."""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def sweep_on():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).parents[2] / "demos")
        sweep = importlib.import_module("sweep").sweep
        yield lambda executor: {
            name: ([p.data for p in model.parameters()], history)
            for name, (model, history) in sweep(executor, epochs=4).items()
        }


@pytest.fixture(scope="module")
def expected(sweep_on):
    with ThreadPoolExecutor(1) as executor:
        return sweep_on(executor)


def test_six_different_runs_all_learn(expected):
    curves = {tuple(history.loss) for _, history in expected.values()}
    assert len(curves) == 6 and all(curve[-1] < curve[0] for curve in curves)


def test_on_processes(sweep_on, expected):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        assert sweep_on(executor) == expected


def test_on_a_dask_cluster(sweep_on, expected, monkeypatch, tmp_path):
    from distributed import Client, LocalCluster

    # Dask learns its own address by pointing a socket at a public host. Stay on loopback.
    monkeypatch.setattr("distributed.utils._get_ip", lambda *args, **kwargs: "127.0.0.1")
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=False, protocol="tcp://", host="127.0.0.1",
        dashboard_address=None, local_directory=str(tmp_path),
    )  # fmt: skip
    with cluster, Client(cluster) as client:
        assert sweep_on(client.get_executor()) == expected
