"""`pqrsa plan` beside real runs: all that does not depend on the clock. results/ compares the times."""

import json
from pathlib import Path

import pytest

from .program import faults, pqrsa, report, seeded

SHAPE = ["--primes", 6000, "--prime-bits", 256]
WAYS = {
    "in memory": ["--memory", "1GiB", "--threads", 1],
    "with tiles": ["--memory", "768KiB", "--threads", 1],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("key")
    rates = pqrsa(
        "bench", "rates", "--seconds", "0.01", "--memory", "8MiB", "--threads", 1, "--json", *SHAPE[2:]
    )
    (folder / "rates.json").write_text(rates.stdout)
    (folder / "c.toml").write_text('visibility_delay = "0s"\n[nodes.here]\ncores = 1\nbench = "rates.json"\n')
    pqrsa("keygen", "key", *SHAPE, "--seed-file", "seed", cwd=folder)
    pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "secret", cwd=folder)
    return folder


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("job", ["keygen", "encrypt", "decrypt"])
def test_the_forecast_has_the_bytes_that_a_run_writes_and_holds(folder, job, way):
    flags, run = [*WAYS[way], "--exchange", "files"], ["--run", "disk/run"]
    Path("disk").mkdir()
    command = {
        "keygen": seeded("keygen", "disk/run", *SHAPE),
        "encrypt": ["encap", "--key", folder / "key/key.pub", "--out", "disk/kem", "--secret", "s", *run],
        "decrypt": ["decap", "--key", folder / "key/key.sec", "--in", folder / "kem", "--secret", "s", *run],
    }[job]
    pqrsa(*command, *flags, env=faults(peak_of="disk", peak_to="peak", peak_in_blocks=1))
    tiled = any(".tiles/" in path.read_text() for path in Path("disk/run/timings").iterdir())
    assert tiled == (way == "with tiles")

    plan = pqrsa("plan", "--config", folder / "c.toml", "--job", job, *SHAPE, *flags, "--json")
    forecast = json.loads(plan.stdout)["total"]
    written = sum(stage["written_bytes"] for stage in report("disk/run")["stages"])
    peak = int(Path("peak").read_text())
    assert forecast["written_bytes"] == pytest.approx(written, rel=0.05)
    assert peak <= forecast["scratch_bytes"] <= 2 * peak


@pytest.mark.parametrize("lengths", [0, 9])
def test_the_simulation_has_the_bytes_of_a_run(folder, lengths):
    shape = ["--primes", 8192, *SHAPE[2:]]
    flags = ["--memory", "3MiB", "--threads", 1, *(["--scratch", lengths * 2**18] if lengths else [])]
    pqrsa(*seeded("keygen", "key", *shape))
    pqrsa("encap", "--key", "key/key.pub", "--out", "kem", "--secret", "sent")
    decap = ["decap", "--key", "key/key.sec", "--in", "kem", "--secret", "got", "--run", "run"]
    pqrsa(*decap, *flags, ranks=2, env=faults() | {"TMPDIR": "/dev/shm"})  # So they have no disks.
    described = f'count = 2\nnodes_per_job = 2\ncores = 1\nbench = "{folder}/rates.json"'
    Path("c.toml").write_text(f"[nodes.here]\n{described}\n")
    plan = ["plan", "--config", "c.toml", "--job", "decrypt", *shape, *flags, "--json"]
    forecast, simulated = (json.loads(pqrsa(*plan, *more).stdout)["total"] for more in ([], ["--simulate"]))
    written = sum(stage["written_bytes"] for stage in report("run")["stages"])
    assert simulated["written_bytes"] == pytest.approx(written, rel=0.25)
    # Ranks that hold only some of the integers hold more of the short-lived ones than the forecast thinks.
    assert 0.75 * written <= forecast["written_bytes"] <= 2 * written
