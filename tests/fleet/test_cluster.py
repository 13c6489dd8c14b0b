import os
from functools import partial

import joblib
import psutil
import pytest
from distributed import LocalCluster, Status

from offnormal.core.errors import InputError
from offnormal.fleet.cluster import connect, spread


@pytest.fixture(scope="module")
def client():
    with connect(workers=1) as client:
        yield client


def test_the_local_cluster_listens_on_loopback_alone_and_asks_for_its_keys(client):
    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    hosts = {link.laddr.ip for process in processes for link in process.net_connections() if link.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}
    assert client.scheduler.address.startswith("tls://")


def test_a_local_worker_grows_its_trees_on_one_core(client):
    assert client.submit(joblib.effective_n_jobs, -1).result() == 1


def test_a_job_that_fails_or_kills_its_worker_spoils_no_other(client):
    jobs = {"fatal": partial(os._exit, 1), "wrong": partial(int, "x"), "fine": partial(int, "7")}
    client.run_on_scheduler(lambda dask_scheduler: setattr(dask_scheduler, "allowed_failures", 0))
    outcomes = dict(spread(client, jobs))
    assert outcomes["fine"] == 7
    assert isinstance(outcomes["wrong"], ValueError)
    assert type(outcomes["fatal"]).__name__ == "KilledWorker"


def test_finished_work_outlasts_a_cluster_that_fails_to_close(monkeypatch):
    close = LocalCluster._close

    async def restarting(cluster):
        await close(cluster)
        raise TimeoutError("A killed worker is still restarting.")

    monkeypatch.setattr(LocalCluster, "_close", restarting)
    with connect(workers=0) as client:
        cluster = client.cluster
    assert cluster.status == Status.closed


def test_a_bad_address_is_explained():
    with pytest.raises(InputError, match="tcp://"), connect("nonsense://"):
        pass
