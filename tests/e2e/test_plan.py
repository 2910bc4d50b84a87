"""`pqrsa plan` and `pqrsa doctor`. How near the forecasts come is measured in results/."""

import json
import os
import re
from pathlib import Path

import pytest

from .program import RATES, ROOT, faults, pqrsa, refused

CLUSTER = """key_size = "1TiB"
bandwidth = "20GB/s"
node_bandwidth = "2GB/s"
{extra}
[nodes.standard]
count = {count}
cores = 64
memory = "{memory}"
bench = "rates.json"
[nodes.large]
cores = 64
memory = "3TB"
stages = ["big"]
bench = "rates.json"
"""
FILES = 'exchange = "files"\n'


@pytest.fixture(scope="module")
def rates():
    return RATES.read_text()


@pytest.fixture
def describe(rates):
    def write(extra="", count=32, memory="256GB"):
        Path("rates.json").write_text(rates)
        Path("c.toml").write_text(CLUSTER.format(extra=extra, count=count, memory=memory))
        return ["plan", "--config", "c.toml"]

    return write


def planned(*args):
    plan = json.loads(pqrsa(*args, *["--job", "keygen"] * ("--job" not in args), "--json").stdout)
    return plan, {stage["stage"]: stage for stage in [*plan["stages"], plan["total"]]}


def test_a_terabyte_key_stage_by_stage_and_its_top_both_ways(describe):
    plan, stages = planned(*describe(FILES))
    assert list(stages) == ["primes", "confirm", "tree", "key", "total"] and plan["forecast"]
    assert stages["primes"]["core_hours"] == pytest.approx(32 * 64 * 24 * stages["primes"]["days"])
    assert 8 << 40 < stages["total"]["scratch_bytes"] < 10 << 40 and 32768 < stages["total"]["files"] < 10**5
    assert [(level["level"], level["big_node_seconds"] is not None) for level in plan["top_levels"]] == [
        (26, True),
        (27, True),
        (28, True),
        (29, True),
        (30, False),
        (31, False),
    ]
    assert planned(*describe("max_jobs = 200", 64))[1]["primes"]["days"] == pytest.approx(
        stages["primes"]["days"] / 2, rel=0.05
    )
    assert planned(*describe("max_jobs = 34"))[1]["primes"]["days"] == pytest.approx(
        stages["primes"]["days"] * 2, rel=0.05
    )
    # In 6 TiB, tiles fill the budget. In 5 TiB they give way to pieces, which need less.
    roomy, tight = (planned(*describe(FILES + f'scratch = "{tib}TiB"'))[1] for tib in (6, 5))
    assert roomy["total"]["scratch_bytes"] == 6 << 40 and 3 << 40 < tight["total"]["scratch_bytes"] <= 5 << 40
    assert tight["tree"]["days"] > roomy["tree"]["days"] > stages["tree"]["days"]
    assert "Forecast" in pqrsa(*describe(), "--job", "keygen").stdout


def test_a_key_that_could_be_made_but_not_used_is_refused_with_the_largest_that_can(describe):
    plan = describe(FILES + 'quota = "5TiB"\nscratch = "5TiB"')
    result = pqrsa(*plan, "--json", status=2)
    whole = json.loads(result.stdout)
    life, largest = {work["job"]: work for work in whole["life"]}, whole["largest_key_bytes"]
    assert list(life) == ["keygen", "encrypt", "decrypt"] and life["keygen"]["total"] == whole["total"]
    assert life["keygen"]["fits"] and not life["decrypt"]["fits"]
    assert "made, but not used" in result.stderr and f'"{largest >> 30}GiB"' in result.stderr
    for work in life.values():
        ample, *_, least = work["budgets"]
        assert least["scratch"] == pytest.approx(work["least_scratch_bytes"], rel=0.02)
        assert least["scratch_bytes"] < ample["scratch_bytes"] and least["seconds"] > ample["seconds"]
    scratch = whole["largest_key_scratch"]
    assert f'scratch = "{scratch >> 30}GiB"' in result.stderr and scratch + 2 * largest <= 5 << 40
    pqrsa(*plan, "--key-size", largest, "--scratch", scratch)
    larger = largest * 11 // 10
    pqrsa(*plan, "--key-size", larger, "--scratch", (5 << 40) - 2 * larger, "--job", "decrypt", status=2)
    submit = ["submit", "run", *plan[1:], "--durable", "kept", "--dry-run"]
    assert "but not used" in pqrsa(*submit).stderr
    assert "but not used" not in pqrsa(*submit, "--key-size", largest).stderr


def test_a_key_whose_products_fit_in_memory_needs_no_budget(describe):
    def small(extra, *flags, **options):
        return json.loads(pqrsa(*describe(extra), "--json", *flags, **options).stdout)

    decrypt = small("", "--key-size", "64MiB")["life"][-1]
    quota = f"quota = {decrypt['total']['scratch_bytes'] + decrypt['beside_bytes']}"
    assert small(quota, "--key-size", "64MiB")["largest_key_bytes"] >= 64 << 20
    assert "largest key" in pqrsa(*describe(quota), status=2).stderr


def test_all_the_uses_count_against_the_allocation_and_the_quota(describe):
    def campaign(*flags, status=0):
        result = pqrsa(*describe(), "--key-size", "64MiB", *uses, *flags, "--json", status=status)
        return json.loads(result.stdout), result.stderr

    uses = ["--uses", "decrypt=2000000,sign"]
    whole, _ = campaign()
    life, total = whole["life"], whole["campaign"]
    assert [(work["job"], work["count"]) for work in life] == [
        ("keygen", 1),
        ("decrypt", 2000000),
        ("sign", 1),
    ]
    assert total["core_hours"] == pytest.approx(sum(w["count"] * w["total"]["core_hours"] for w in life))
    assert total["disk_bytes"] == max(work["total"]["scratch_bytes"] for work in life[1:]) + (128 << 20)
    cap = ["--max-core-hours", int(total["core_hours"] / 2)]
    over, said = campaign(*cap, status=2)
    assert all(work["fits"] for work in over["life"]) and not over["campaign"]["fits"] and "its uses" in said
    assert campaign(*cap, "--key-size", over["largest_key_bytes"])[0]["campaign"]["core_hours"] <= cap[1]
    assert "key.pub and a ciphertext" in campaign("--quota", total["disk_bytes"] - 1, status=2)[1]
    assert "choose one of" in refused(*describe(), "--uses", "decipher=1")
    assert "both given" in refused(*describe(), *uses, "--job", "sign")


def test_each_size_of_prime_shows_its_attacks_beside_its_forecast(describe):
    plan = [*describe(), "--seconds", 0.01, "--threads", 1, "--security"]
    keys = json.loads(pqrsa(*plan, 80, "--json").stdout)["keys"]
    assert [key["prime_bits"] for key in keys] == [1024, 2048, 4096]
    for key in keys:
        estimate = pqrsa("estimate", "--security", 80, "--prime-bits", key["prime_bits"], "--json").stdout
        assert {f"{name}_log2": cost for name, cost in key["attacks_log2"].items()}.items() <= json.loads(
            estimate
        ).items()
        assert 0 < key["keygen"]["core_hours"] < key["campaign"]["core_hours"] and key["campaign"]["fits"]
    assert keys[0]["keygen"]["core_hours"] < keys[2]["keygen"]["core_hours"]
    alone = planned(*describe(), "--key-size", int(keys[2]["key_bytes"]))[0]["total"]
    assert keys[2]["keygen"] == pytest.approx(alone, rel=1e-4)
    assert pqrsa(*plan, 128).stdout.count("makes at most 2 TiB") == 3
    assert "both given" in refused(*plan, 80, "--key-size", "1GiB")


def test_a_rehearsal_corrects_the_stages_that_it_had(describe):
    plan = [*describe(), "--key-size", "1GiB"]
    pqrsa("keygen", "run", "--key-size", "256KiB", "--dummy", "--threads", 1)
    (log,) = Path("run").glob("timings/*")
    records = [json.loads(line) for line in log.read_text().splitlines()]

    def like_a_run_whose_tree_took(seconds):
        tasks = [each for each in records if each.get("stage") == "tree"]
        for index, task in enumerate(tasks, 1):
            task |= {
                "wall_seconds": seconds / len(tasks),
                "at": 1000 + index * seconds / len(tasks),
                "fused": [],
            }
        log.write_text("".join(json.dumps(each) + "\n" for each in records))
        whole, stages = planned(*plan, "--like", "run")
        return {row["stage"]: row for row in whole["like"]["stages"]}, stages

    plain = planned(*plan)[1]
    (rows, slow), (_, slower) = like_a_run_whose_tree_took(100), like_a_run_whose_tree_took(300)
    Path("one.toml").write_text('node_bandwidth = "2GB/s"\n[nodes.one]\nbench = "rates.json"\n')
    own = planned("plan", "--config", "one.toml", "--key", "run/key.pub", "--memory", "1GiB")[1]["tree"]
    assert rows["tree"]["core_hours"] == pytest.approx(100 / 3600) and "factor" not in rows["key"]
    assert rows["tree"]["factor"] == pytest.approx(100 / own["seconds"], rel=0.05)
    assert slow["tree"]["seconds"] == pytest.approx(rows["tree"]["factor"] * plain["tree"]["seconds"])
    assert slower["tree"]["core_hours"] == pytest.approx(3 * slow["tree"]["core_hours"])
    assert all(slow[name]["seconds"] == plain[name]["seconds"] for name in ("primes", "confirm", "key"))
    assert "no run that is like" in refused(*plan, "--like", "run", "--job", "decrypt")
    pqrsa("keygen", "new", "--primes", 4, "--dummy", "--init-only")
    assert "not finished" in refused(*plan, "--like", "run", "--like", "new")


def test_one_job_does_the_top_and_all_do_the_leaves(describe):
    def decrypting(count, most):
        plan = describe(FILES, count)
        text = Path("c.toml").read_text().partition("[nodes.large]")[0]
        Path("c.toml").write_text(f"{text}nodes_per_job = {most}\n")
        return {name: stage["seconds"] for name, stage in planned(*plan, "--job", "decrypt")[1].items()}

    alone, helped, whole = decrypting(4, 4), decrypting(32, 4), decrypting(32, 32)
    assert alone["blinding"] == helped["blinding"] > 2 * whole["blinding"]
    assert helped["roots"] == pytest.approx(alone["roots"] / 8, rel=0.2)


def test_encryption_and_decryption_are_priced_by_their_work(describe, rates):
    plan = describe()
    sending, opening = (planned(*plan, "--job", job)[1] for job in ("encrypt", "decrypt"))
    assert {"tree", "remainders", "roots", "interpolation"} <= set(opening) - set(sending)
    assert sending["total"]["moved_bytes"] >= 2 << 40  # It reads N and writes a ciphertext.
    for what in ("moved_bytes", "core_hours"):
        assert opening["total"][what] > 2 * sending["total"][what] > 0
        for stages in (sending, opening):
            parts = [stage[what] for name, stage in stages.items() if name != "total"]
            assert sum(parts) == pytest.approx(stages["total"][what])
    # x^65537 takes 17 products modulo N, where x^3 takes two. The reciprocal of N is the same for both.
    longer = planned(*plan, "--job", "encrypt", "--exponent", 65537)[1]
    assert 3 < longer["total"]["core_hours"] / sending["total"]["core_hours"] < 17 / 2
    # Each of the 2^31 primes takes one root.
    slower = json.loads(rates)
    slower["rates"]["root"] += 1
    Path("rates.json").write_text(json.dumps(slower))
    added = planned(*plan, "--job", "decrypt")[1]["roots"]["core_hours"] - opening["roots"]["core_hours"]
    assert 1 <= added / (2**31 / 3600) < 1.15  # Nodes also wait for the last leaf.


@pytest.mark.parametrize(
    ("change", "advice"),
    [
        ({"extra": FILES + 'quota = "6TB"'}, "set scratch"),
        ({"extra": 'quota = "2TB"'}, "choose a smaller key"),
        ({"extra": FILES + 'scratch = "2TB"'}, "give --scratch 3.2"),
        ({"extra": 'scratch = "2TB"'}, "give --scratch 2.0"),
        ({"extra": "max_files = 1000"}, "raise batch_primes"),
        ({"extra": "max_core_hours = 10"}, "choose a key of about"),
        ({"extra": 'memory = "300GB"'}, "lower memory"),
        ({"extra": "prime_bits = 2048"}, "bench rates --prime-bits 2048"),
        ({"memory": "64MB"}, "of memory or more"),
    ],
)
def test_a_run_that_cannot_fit_is_refused_with_what_to_change(describe, change, advice):
    assert advice in refused(*describe(**change), "--job", "keygen")


def test_without_a_cluster_it_measures_this_machine():
    plan, _ = planned("plan", "--primes", 100, "--prime-bits", 256, "--memory", "8MiB", "--seconds", "0.01")
    assert plan["nodes"][0]["class"] == "here" and plan["total"]["seconds"] > 0


@pytest.mark.parametrize("name", sorted(os.listdir(ROOT / "config")))
def test_every_shipped_config_makes_a_key_that_can_be_used(name):
    flags = ["--seconds", 0.01, "--max-core-hours", 10**9, "--json"]  # This machine may be slow.
    plan = json.loads(pqrsa("plan", "--config", ROOT / "config" / name, *flags).stdout)
    assert [work["fits"] for work in plan["life"]] == [True] * 3


def test_the_shipped_description_can_be_submitted():
    flags = ["--config", ROOT / "config/cluster.toml", "--max-core-hours", 10**9, "--dry-run"]
    assert "#SBATCH" in pqrsa("submit", "run", *flags).stdout


def simulating(rates, name, *flags):
    Path("rates.json").write_text(
        json.dumps({"rates": json.loads(rates)["rates"] | {"disk_per_byte": 1e-12}})
    )
    shipped = re.sub(r"(?m)^(key_size|primes) = .*", "", (ROOT / f"config/{name}.toml").read_text())
    Path("c.toml").write_text(re.sub(r"(?m)^\[nodes.*", '\\g<0>\nbench = "rates.json"', shipped))
    return ["plan", "--config", "c.toml", "--simulate", *flags]


@pytest.mark.parametrize("job", ["keygen", "encrypt", "decrypt", "sign"])
@pytest.mark.parametrize("name", ["current", "cluster", "paper"])
def test_each_job_is_simulated_on_each_shipped_cluster(rates, name, job):
    run = json.loads(pqrsa(*simulating(rates, name, "--job", job, "--key-size", "256MiB", "--json")).stdout)
    assert run["simulation"] and run["job"] == job
    for stage in [*run["stages"], run["total"]]:
        assert sum(stage["waits"].values()) == pytest.approx(stage["seconds"])
    assert sum(stage["seconds"] for stage in run["stages"]) == pytest.approx(run["total"]["seconds"])


SMALL_NODES = """key_size = "1GiB"
scratch = "5GiB"
checkpoint_interval = "1m"
[nodes.small]
count = 4
cores = 4
memory = "8GB"
local_size = "100GB"
bench = "rates.json"
"""


@pytest.mark.parametrize("job", ["encrypt", "decrypt"])
def test_the_forecast_is_near_the_simulation_where_tiles_go_to_slow_disks(rates, job):
    Path("rates.json").write_text(rates)
    nodes = SMALL_NODES.replace('"8GB"', '"2GB"').replace('"100GB"', '"8GB"')
    Path("c.toml").write_text(nodes + 'local_bandwidth = "100MB/s"\n')
    run = json.loads(pqrsa("plan", "--config", "c.toml", "--job", job, "--simulate", "--json").stdout)
    assert run["total"]["waits"]["local_disk"] > run["total"]["seconds"] / 2
    assert run["forecast_seconds"] == pytest.approx(run["total"]["seconds"], rel=0.25)


def test_a_kill_can_lose_a_whole_exchange(rates):
    Path("rates.json").write_text(rates)
    nodes = SMALL_NODES.replace('"8GB"', '"2GB"').replace('"100GB"', '"8GB"')
    Path("c.toml").write_text(nodes + 'local_bandwidth = "10MB/s"\n')
    plan = ["plan", "--config", "c.toml", "--job", "encrypt", "--json"]
    forecast, run = (json.loads(pqrsa(*plan, *more).stdout) for more in ([], ["--simulate"]))
    assert 5 * 60 < forecast["loss_seconds"] < run["most_unsaved_seconds"]  # The interval is a minute.


def test_a_preempted_simulation_keeps_its_budget_and_replays(rates):
    Path("rates.json").write_text(rates)
    Path("c.toml").write_text(SMALL_NODES)
    plan = ["plan", "--config", "c.toml", "--job", "decrypt", "--simulate"]
    calm = json.loads(pqrsa(*plan, "--json").stdout)
    seconds = calm["total"]["seconds"]
    assert calm["forecast_seconds"] == pytest.approx(seconds, rel=0.15) and calm["checkpoints"] > 0
    killed, again = (
        pqrsa(*plan, "--preempt-every", f"{seconds / 3:.0f}s", "--json").stdout for _ in range(2)
    )
    run = json.loads(killed)
    assert killed == again and run["jobs"] > 3 and run["scratch_bytes"] <= 5 << 30
    assert "Simulation of decrypt" in pqrsa(*plan).stdout
    assert "no progress" in refused(*plan, "--preempt-every", "0.001s")
    assert "add --simulate" in refused(*plan[:-1], "--preempt-every", "1m")


@pytest.mark.parametrize(("job", "lengths"), [("decrypt", 3), ("sign", 3), ("decrypt", 4), ("encrypt", 2)])
def test_short_jobs_with_room_for_one_checkpoint_do_not_repeat_each_other(rates, job, lengths):
    Path("rates.json").write_text(rates)
    Path("c.toml").write_text('bandwidth = "100MB/s"\n' + SMALL_NODES.replace("5GiB", f"{lengths}GiB"))
    plan = ["plan", "--config", "c.toml", "--job", job, "--simulate", "--json", "--preempt-every"]
    assert "no progress" in refused(*plan, "50s")
    for age in range(90, 120, 5):
        assert json.loads(pqrsa(*plan, f"{age}s").stdout)["jobs"] < 30


def test_ranks_that_hold_the_integers_need_scratch_only_for_checkpoints(rates):
    Path("rates.json").write_text(rates)
    Path("c.toml").write_text(SMALL_NODES)
    life = json.loads(pqrsa("plan", "--config", "c.toml", "--json").stdout)["life"]
    assert [work["least_scratch_bytes"] for work in life[1:]] == [2 << 30, 3 << 30]
    decrypt = ["plan", "--config", "c.toml", "--job", "decrypt"]
    plan, stages = planned(*decrypt)
    assert 60 <= plan["loss_seconds"] < stages["total"]["seconds"] and "can lose" in pqrsa(*decrypt).stdout
    assert 0 < stages["checkpoint"]["seconds"] <= stages["total"]["seconds"] / 10
    Path("c.toml").write_text(SMALL_NODES + 'time_limit = "1s"\nspeed = 0.1\n')
    assert "to reach a checkpoint" in refused(*decrypt)


def problems(*args, **options):
    result = pqrsa("doctor", *args, "--json", status=None, **options)
    found = {finding["check"]: finding for finding in json.loads(result.stdout) if not finding["ok"]}
    assert result.returncode == (1 if found else 0)
    assert os.listdir() == []
    return found


def test_doctor_finds_nothing_wrong_with_a_sound_job():
    assert problems("new/run", "--durable", "kept", ranks=2, env=faults(stripes=8)) == {}


@pytest.mark.parametrize(
    ("check", "flags", "env"),
    [
        ("launcher", [], {"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"}),
        ("launcher", [], {"PMI_SIZE": "4"}),
        ("launcher", [], {"SLURM_JOB_NUM_NODES": "4"}),
        ("memory", ["--memory", "1000TB"], {}),
        ("memory", ["--memory", "2GiB"], {"SLURM_MEM_PER_NODE": "1024"}),
        ("quota", ["--quota", "900000TB"], {}),
        ("striping", [], faults(stripes=1)),
        ("filesystem", [], faults(no_links=1, no_exclusive=1)),
    ],
)
def test_doctor_names_the_mistake(check, flags, env):
    assert problems(*flags, env=env)[check]["hint"]


def test_the_filesystem_is_timed_from_all_ranks_and_compared_with_its_stated_speed(tmp_path_factory):
    env = {"TMPDIR": str(tmp_path_factory.mktemp("shared"))}
    found = problems("--bandwidth", "900TB/s", "--quota", "1MB", "--threads", 1, hosts=["a", "b"])
    assert list(found) == ["bandwidth"] and found["bandwidth"]["hosts"] == ["a", "b"]
    quick = ["bench", "rates", "--seconds", 0.01, "--memory", "8MiB", "--threads", 1, "--prime-bits", 256]
    result = pqrsa(
        *quick, "--json", "--bandwidth", "1KiB/s", "--quota", "900000TB", hosts=["a", "b"], env=env
    )
    assert json.loads(result.stdout)["rates"]["filesystem"]["nodes"] == 2
    assert "quota says" in result.stderr and "bandwidth says" not in result.stderr


def test_doctor_names_the_node_that_does_not_share_the_directory():
    found = problems(hosts=["a", "b"], env=faults(host="b", hide="token"))
    assert list(found) == ["run"] and found["run"]["hosts"] == ["b"]


@pytest.mark.cluster_failure(7)
def test_doctor_sees_a_rank_bound_to_one_core(require):
    require(len(os.sched_getaffinity(0)) > 1, "this needs two CPUs")
    one = {min(os.sched_getaffinity(0))}
    assert (
        "bound to 1 CPU"
        in problems("--threads", 2, preexec_fn=lambda: os.sched_setaffinity(0, one))["cores"]["message"]
    )


def test_doctor_sees_a_class_that_asks_for_more_than_its_nodes_have(tmp_path_factory):
    config = tmp_path_factory.mktemp("config") / "c.toml"
    config.write_text('[nodes.a]\nmemory = "900TB"\n[nodes.b]\nmemory = "900TB"\npartition = "other"\n')
    assert "[nodes.a]" in problems("--config", config)["class"]["message"]


def test_the_forecast_takes_the_lower_of_each_speed_and_says_so(describe, rates):
    def decrypting(shape="", **measured):
        plan = describe()
        quick = {"network_per_byte": 1e-12, "wire_cpu_per_byte": 1e-12, "disk_per_byte": 1e-12}
        Path("rates.json").write_text(json.dumps({"rates": json.loads(rates)["rates"] | quick | measured}))
        job = f'[nodes.standard]\nnetwork = "100Gbit/s"\nlocal_size = "2TB"\n{shape}'
        Path("c.toml").write_text(Path("c.toml").read_text().replace("[nodes.standard]", job))
        return planned(*plan, "--job", "decrypt")

    stated, stages = decrypting()
    assert stages["input"]["moved_bytes"] >= 2**40 and "less than stated" not in str(stated["assumptions"])
    for name in ("network_per_byte", "disk_per_byte", "wire_cpu_per_byte"):
        slow, _ = decrypting(**{name: 1e-8})
        assert slow["total"]["seconds"] > stated["total"]["seconds"]
        assert "95.4 MiB/s, as measured" in str(slow["assumptions"])
    assert decrypting(tile_efficiency=0.1)[0]["total"]["seconds"] > stated["total"]["seconds"]
    assert "Of a rank's 16 threads" in str(decrypting("ranks_per_node = 4")[0]["assumptions"])
