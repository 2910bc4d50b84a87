"""Stands in for sbatch, squeue, scancel, scontrol and sinfo, by the name that it is called with.

Its state is the file STAND_IN_SLURM. No job starts by itself: a test takes one from there and runs it.
"""

import contextlib
import io
import json
import os
import sys

PATH = os.environ["STAND_IN_SLURM"]
with open(PATH) as file:
    site = json.load(file)
command, words = os.path.basename(sys.argv[0]), sys.argv[1:]


def options_in(texts):
    return dict((text[2:].split("=", 1) + [""])[:2] for text in texts)


first = next((i for i, word in enumerate(words) if not word.startswith("--")), len(words))
options, rest = options_in(words[:first]), words[first:]
if command == "sbatch":
    with open(rest[0]) as file:
        options = options_in(line[8:-1] for line in file if line.startswith("#SBATCH ")) | options
running = [job for job in site["jobs"] if job["state"] == "RUNNING"]
here = running[0]["cluster"] if running else "home"
cluster = options.get("clusters") or os.environ.get("SLURM_CLUSTERS") or here
jobs = [job for job in site["jobs"] if job["cluster"] == cluster]


def sbatch():
    if "test-only" in options:
        return
    where = site.get("route", cluster)
    after = options.get("dependency", "").partition("afterany:")[2]
    if after and not set(after.split(":")) <= {job["id"] for job in site["jobs"] if job["cluster"] == where}:
        sys.exit("sbatch: error: Job dependency problem")
    site["count"] += 1
    job = {"id": str(site["count"]), "cluster": where, "name": options["job-name"], "after": after}
    job |= {"state": "PENDING", "reason": "JobHeldUser" if "hold" in options else "None", "restarts": 0}
    site["jobs"].append(job | {"options": options, "command": rest, "env": dict(os.environ)})
    print(job["id"] + (f";{where}" if "clusters" in options or "route" in site else ""))


def squeue():
    for job in [] if "SQUEUE_PARTITION" in os.environ else jobs:
        line = options["format"]
        fields = {"i": job["id"], "K": "N/A", "T": job["state"], "r": job["reason"], "j": job["name"]}
        for letter, value in (
            fields | {"L": site.get("left", "9:00"), "l": "10:00", "o": job["command"][0]}
        ).items():
            line = line.replace("%" + letter, value)
        if options.get("jobs", job["id"]) == job["id"]:
            print(line)


def scancel():
    if "SCANCEL_PARTITION" not in os.environ:
        site["jobs"] = [job for job in site["jobs"] if job not in jobs or job["id"] not in rest]


def scontrol():
    wanted = rest[2] if rest[0] == "show" else rest[1].removeprefix("JobId=")
    job = next((job for job in jobs if job["id"] == wanted), None) or sys.exit("Invalid job id specified")
    if rest[0] == "show":
        print(f"JobId={wanted} Restarts={job['restarts']}\n   {job.get('details', '')}")
    elif rest[0] == "update":
        job["start"] = rest[2].removeprefix("StartTime=")
    elif rest[0] == "release":
        job.update(state="PENDING", reason="None")
    else:
        reason = "job requeued in held state" if rest[0] == "requeuehold" else "None"
        job.update(state="PENDING", reason=reason, restarts=job["restarts"] + 1)


def sinfo():
    if "SINFO_PARTITION" not in os.environ:
        for node in range(site.get("nodes", 1)):
            print(f"n{node + 1} batch* 8 4000 idle 1-00:00:00", site.get("job_size", "1-infinite"))
        print("big1 bigmem 8 64000 idle infinite 1-infinite")


call = " ".join([command, *rest[:1]])
refused = next((start for start in site["refuse"] if call.startswith(start)), None)
print(site["notice"], end="")
try:
    if refused and site["refuse"][refused] > 0 and running:
        site["refuse"][refused] -= 1
        sys.exit(f"{command}: error: not on this node")
    # Each says whether the request takes effect, and the status that the command then gives.
    timeouts = site["timeouts"].get(command) if "test-only" not in options else None
    acts, status = timeouts.pop(0) if timeouts else (True, None)
    with contextlib.redirect_stdout(sys.stdout if status is None else io.StringIO()):
        if acts:
            globals()[command]()
    if status is not None:
        print(f"{command}: error: Socket timed out on send/recv operation", file=sys.stderr)
        sys.exit(status)
finally:
    print(site["notice"], end="")
    with open(PATH, "w") as file:
        json.dump(site, file)
