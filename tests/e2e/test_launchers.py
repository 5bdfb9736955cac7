"""The job and rank that each launcher's environment gives a process."""

import pytest

from tests.e2e.harness import BUILD

BATCH = {"SLURM_JOB_ID": "41", "SLURM_PROCID": "0"}
STEP = {"SLURM_JOB_ID": "41", "SLURM_STEP_ID": "2", "SLURM_PROCID": "1"}
PMIX_STEP = STEP | {"PMIX_NAMESPACE": "slurm.pmix.41.2", "PMIX_RANK": "1"}
OPEN_MPI = {"PMIX_NAMESPACE": "1999110145", "PMIX_RANK": "5", "OMPI_COMM_WORLD_RANK": "5"}
HYDRA = {"MPI_LOCALRANKID": "0", "PMI_RANK": "5"}
CASES = [
    (BATCH, "41", None),
    (BATCH | {"SLURM_STEP_ID": "4294967290"}, "41", None),  # salloc's shell
    (STEP, "41.2", 1),
    (PMIX_STEP, "41.2", 1),
    (STEP | {"PMI_JOBID": "41.2", "PMI_RANK": "1"}, "41.2", 1),
    (OPEN_MPI, "1999110145", 5),
    # mpirun's own node, the other nodes, and mpirun started by srun.
    (BATCH | OPEN_MPI, "41:1999110145", 5),
    (STEP | OPEN_MPI, "41:1999110145", 5),
    (PMIX_STEP | OPEN_MPI, "41:1999110145", 5),
    (PMIX_STEP | HYDRA, "41.2", 5),
    (HYDRA | {"I_MPI_HYDRA_UUID": "9d26"}, "9d26", 5),
    (STEP | OPEN_MPI | {"MILLIMON_JOB_KEY": "mine"}, "mine", 5),
]


def report_of(daemon, env):
    puppet = daemon.puppet(**env)
    puppet.flush()
    return daemon.json("/report", pid=puppet.pid)


def test_key_and_rank(daemon):
    for env, key, rank in CASES:
        report = report_of(daemon, env)
        assert (report["job"]["key"], report["processes"][0]["rank"]) == (key, rank), env


@pytest.mark.parametrize("one, other", [
    (BATCH | {"SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "1"},
     BATCH | {"SLURM_ARRAY_JOB_ID": "41", "SLURM_ARRAY_TASK_ID": "0", "SLURM_JOB_ID": "42"}),
    (STEP, STEP | {"SLURM_STEP_ID": "3"}),
    (BATCH | OPEN_MPI, BATCH | OPEN_MPI | {"PMIX_NAMESPACE": "1999175681"}),
], ids=["array tasks", "steps", "mpiruns"])
def test_launches_stay_apart(daemon, one, other):
    first, second, again = (report_of(daemon, env)["job"]["id"] for env in (one, other, one))
    assert first == again != second


def test_hydras_ranks_join_by_the_address_that_their_proxy_was_given(daemon):
    proxy = daemon.folder / "hydra_pmi_proxy"
    proxy.symlink_to("/bin/sh")
    # The inner shell stands for a wrapper script between the proxy and the rank.
    script = f"sh -c '{BUILD}/bin/puppet; exit'; exit"
    for port, rank in (4001, 0), (4001, 1), (4002, 0):
        shell = daemon.spawn(proxy, "-c", script, "--control-port", f"node1:{port}", "--pgid", 0,
                             **BATCH | HYDRA | {"PMI_RANK": str(rank)})
        shell.read_line()
        shell.write_line("flush 10000")
        shell.read_line()
        assert shell.finish() == 0
    ranks = {job["key"]: [p["rank"] for p in daemon.json("/report", job=job["id"])["processes"]]
             for job in daemon.jobs()}
    assert ranks == {"41:node1:4001": [0, 1], "41:node1:4002": [0]}
