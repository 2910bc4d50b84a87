"""A site made of stand_in_slurm.py, in the current folder. Each job runs when the test says so."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from .program import BUILD, ENV, ROOT, TIMEOUT, has_key, pqrsa, seeded, status

KEY = 'primes = 16\nprime_bits = 256\ndurable = "kept"\nthreads = 1\nretry_delay = "10ms"\n'


class Site:
    def __init__(self):
        self.path = Path("slurm.json").resolve()
        self.path.write_text(json.dumps({"jobs": [], "count": 0, "refuse": {}, "timeouts": {}, "notice": ""}))
        Path("bin").mkdir()
        source = (ROOT / "tests/e2e/stand_in_slurm.py").read_text()
        for name in ("sbatch", "squeue", "scancel", "scontrol", "sinfo"):
            Path("bin", name).write_text(f"#!{sys.executable} -IS\n{source}")
            Path("bin", name).chmod(0o755)
        self.env = {"STAND_IN_SLURM": str(self.path), "PATH": f"{Path.cwd()}/bin:{BUILD}:{ENV['PATH']}"}
        self.log = ""

    @contextmanager
    def state(self):
        state = json.loads(self.path.read_text())
        yield state
        self.path.write_text(json.dumps(state))

    def set(self, **values):
        with self.state() as state:
            state.update(values)

    def jobs(self):
        return json.loads(self.path.read_text())["jobs"]

    def change(self, job_id, **values):
        with self.state() as state:
            next(job for job in state["jobs"] if job["id"] == job_id).update(values)

    def submit(self, text, *flags, **options):
        Path("c.toml").write_text(KEY + text)
        return pqrsa("submit", *seeded("run", "--config", "c.toml", *flags), env=self.env, **options)

    def sbatch(self, template, *args):
        command = ["sbatch", str(ROOT / "slurm" / template), *map(str, seeded(*args))]
        subprocess.run(command, env=ENV | self.env, check=True, capture_output=True)

    def ready(self):
        ids = {job["id"] for job in self.jobs()}
        jobs = [
            job for job in self.jobs() if job["reason"] == "None" and not ids & {*job["after"].split(":")}
        ]
        return sorted(jobs, key=lambda job: job.get("start", "now+0") != "now+0")

    def job_env(self, job):
        own = {"JOB_ID": job["id"], "JOB_NAME": job["name"], "CLUSTER_NAME": job["cluster"]}
        own |= {"RESTART_COUNT": str(job["restarts"]), "JOB_NUM_NODES": job.get("nodes", "1")}
        return job["env"] | {f"SLURM_{name}": value for name, value in own.items()}

    def run_next(self):
        """The job's exit status."""
        job = self.ready()[0]
        self.change(job["id"], state="RUNNING")
        command = ["bash", *job["command"]]
        result = subprocess.run(command, env=self.job_env(job), capture_output=True, timeout=TIMEOUT)
        self.log += result.stderr.decode()
        with self.state() as state:
            state["jobs"] = [job for job in state["jobs"] if job["state"] != "RUNNING"]
        return result.returncode

    def run_all(self):
        statuses = []
        while self.ready():
            assert len(statuses) < 12, self.log
            statuses.append(self.run_next())
        return statuses

    def finishes(self):
        self.run_all()
        return status("run")["next"] == "done" and has_key("run", 16) and self.jobs() == []
