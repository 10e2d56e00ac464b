"""Two workers on loopback, each a process with its own folder and its own, empty, store."""

import os
import socket
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from distributed import LocalCluster, SchedulerPlugin

import plainrule as api
from plainrule.parallel import run_all, scheduler, with_files
from tests.cohorts import people, saved
from tests.imaging.phantoms import save


class Cluster:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        self.dask = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0")
        self.address = self.dask.scheduler_address

    def add_workers(self, count):
        command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, "--host", "127.0.0.1"]
        command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        env = os.environ | {"PLAINRULE_HOME": str(self.folder / "home")}
        self.workers += [subprocess.Popen(command, cwd=self.folder, env=env) for _ in range(count)]
        self.dask.wait_for_workers(len(self.workers), timeout=120)

    @property
    def tasks_sent(self):
        return self.dask.scheduler.n_tasks

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()
        self.dask.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("workers"))
    try:
        started.add_workers(2)
        yield started
    finally:
        started.close()


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_tasks_run_in_the_workers_and_come_back_in_order(cluster):
    with api.cluster(cluster.address):
        assert set(run_all([os.getpid], jobs=1)) <= {worker.pid for worker in cluster.workers}
        assert list(run_all([partial(pow, item, 2) for item in range(6)], None)) == [0, 1, 4, 9, 16, 25]
    assert list(run_all([os.getpid], None)) == [os.getpid()]


@pytest.mark.parametrize(
    ("command", "tasks"),
    [
        ("learn likelihood cohort.csv --target dementia --folds 3 --repeats 1 --card json -o {}/learned.rules", 3),
        (
            "select cohort.csv --target dementia --folds 2 --repeats 1 --population 4 --generations 2 -o {}/c.json",
            3,
        ),
        ("measure volumes scans --atlas freesurfer -o {}/volumes.csv", 3),
    ],
    ids=["folds", "searches", "scans"],
)
def test_the_cluster_writes_what_one_process_does(plainrule, cluster, command, tasks):
    saved(people(80, ill=0.5), "cohort.csv")
    for count in (2, 3, 4):
        labels = np.pad(np.full((count, 2, 2), 17, np.uint8), 2)
        save(Path(f"scans/sub-{count}_dseg.nii.gz"), labels, np.eye(4))
    before = cluster.tasks_sent
    plainrule(*command.format("here").split(), "--jobs", 1)
    plainrule(*command.format("there").split(), "--scheduler", cluster.address)
    assert contents("there") == contents("here")
    assert cluster.tasks_sent - before == tasks


def test_a_worker_that_sees_another_file_is_not_believed(cluster, tmp_path):
    (scan := tmp_path / "scan").write_text("one patient")
    with api.cluster(cluster.address):
        task = with_files(scan.read_text, [scan])
        assert list(run_all([task], None)) == ["one patient"]
        scan.write_text("somebody else")
        with pytest.raises(api.PlainruleError, match="scan: a worker of the cluster has another file there"):
            list(run_all([task], None))
        scan.unlink()
        with pytest.raises(api.PlainruleError, match="no such file"):
            list(run_all([task], None))


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(scheduler, "_version", lambda _: "0.0.1")
    with api.cluster(cluster.address), pytest.raises(api.PlainruleError, match=r"and this is 0\.0\.1"):
        list(run_all([os.getpid], None))


def test_code_that_a_worker_lacks_is_named_and_does_not_end_it(cluster, tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def task(): ...")
    monkeypatch.syspath_prepend(tmp_path)
    with api.cluster(cluster.address), pytest.raises(api.PlainruleError, match="a worker lacks `only_here`"):
        list(run_all([import_module("only_here").task], None))
    assert all(worker.poll() is None for worker in cluster.workers)


def test_reports_outlive_a_killed_worker_and_only_the_caller_logs_them(plainrule, cluster, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1800000000")
    saved(people(48), "clinic.csv")
    command = ["report", "alzheimer-mtl", "clinic.csv", "--format", "json,txt", "-o"]
    interrupted, dask = [], cluster.dask.scheduler

    class Killer(SchedulerPlugin):
        def transition(self, key, start, finish, *args, **kwargs):
            if finish == "processing" and not interrupted:
                busy = dask.tasks[key].processing_on
                interrupted.append(next(worker for worker in cluster.workers if worker.pid == busy.pid))
                interrupted[0].kill()

    dask.add_plugin(Killer())
    plainrule(*command, "there", "--scheduler", cluster.address)
    cluster.workers.remove(*interrupted)
    assert interrupted[0].wait() != 0
    assert len(plainrule("log", "list", "--json").stdout.splitlines()) == 48
    plainrule("log", "verify")
    assert not (cluster.folder / "home").exists()
    plainrule(*command, "here", "--jobs", 1, env={"PLAINRULE_HOME": "another"})
    assert len(contents("there")) == 96
    assert contents("there") == contents("here")


def test_a_lost_scheduler_ends_the_job(tmp_path):
    item = Cluster(tmp_path)
    try:
        item.add_workers(1)
        with api.cluster(item.address):
            results = run_all([os.getpid, partial(time.sleep, 60)], None)
            next(results)
            item.close()
            with pytest.raises(api.PlainruleError, match="the scheduler was lost"):
                list(results)
    finally:
        item.close()


@pytest.fixture
def refusal(plainrule, monkeypatch):
    monkeypatch.setattr(scheduler, "PATIENCE_SECONDS", 0.5)

    def refused(address, code=1):
        result = plainrule("report", "alzheimer-mtl", "--set", "age=70", "-o", "out", "--scheduler", address, code=code)
        assert not Path("out").exists()
        return result.stderr

    return refused


def test_a_port_where_nothing_listens_is_named(refusal):
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        assert f"{address}: no Dask scheduler answered" in refusal(address)


def test_a_cluster_without_workers_is_named(refusal, tmp_path):
    with Cluster(tmp_path).dask as empty:
        assert "has no worker" in refusal(empty.scheduler_address)


@pytest.mark.parametrize("address", ["", "no port"])
def test_what_is_no_address_is_wrong_usage(refusal, address):
    assert "tcp://HOST:PORT" in refusal(address, code=2)


def test_a_missing_extra_is_named(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert 'pip install "plainrule[dask]"' in refusal("")
