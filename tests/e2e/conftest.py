"""A private Slurm on loopback, with pqrsa installed for it. Nothing here can reach a site's own."""

import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from .program import BUILD, ENV, ROOT, seeded, wait_for


class Cluster:
    def __init__(self, folder):
        self.templates = folder / "prefix/share/pqrsa/slurm"
        self.mailbox = folder / "log/mail"
        self.env = ENV | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{folder}/prefix/bin:{ENV['PATH']}",
            "TEST_CLUSTER_PORT": str(random.SystemRandom().randrange(20000, 30000)),
        }

    def run(self, *args, env=None):
        return subprocess.check_output(list(map(str, args)), env=self.env | (env or {}), text=True).strip()

    def submit(self, template, options, *args, env=None):
        return self.run(
            "sbatch", "--parsable", *options.split(), self.templates / template, *seeded(*args), env=env
        )

    def drain(self):
        wait_for(lambda: self.run("squeue", "--noheader") == "")

    def mail(self):
        return self.mailbox.read_text().splitlines() if self.mailbox.exists() else []

    def logs(self):
        paths = [*Path().glob("*.out"), *Path().glob("*/slurm/logs/*.out")]
        return "".join(path.read_text() for path in sorted(paths))


@pytest.fixture(scope="module")
def running_cluster(require):
    path = ENV["PATH"] + ":/usr/sbin"
    present = all(shutil.which(tool, path=path) for tool in ("slurmctld", "slurmd", "mungekey"))
    require(present and os.geteuid() == 0, "the private Slurm needs root, slurm-wlm and munge")
    with tempfile.TemporaryDirectory(prefix="pqrsa-slurm-") as name:
        folder = Path(name)
        folder.chmod(0o755)
        cluster = Cluster(folder)
        make = [
            "make",
            "-C",
            ROOT,
            f"BUILD={BUILD}",
            "-o",
            BUILD / "pqrsa",
            "install",
            f"PREFIX={folder}/prefix",
        ]
        cluster.run(*make, env={"MAKEFLAGS": ""})
        try:
            subprocess.run([ROOT / "scripts/test-cluster", "up", folder], env=cluster.env, check=True)
            yield cluster
        finally:
            subprocess.run([ROOT / "scripts/test-cluster", "down", folder], env=cluster.env, check=True)


@pytest.fixture
def cluster(running_cluster):
    yield running_cluster
    running_cluster.run("scancel", "--me")
    running_cluster.drain()
