import ipaddress
import re
import secrets
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from sparring.report.history import read_history
from sparring.run.summary import BAD_FRAMES, LESSON, RETURN
from tests.support.commands import FAULTY, Trainer, is_running, quick, sets, sparring
from tests.support.data import ROOT
from tests.support.wire import wait_until

EAGER = sets(buffer_size=2048, batch_size=256, learning_rate=0.003, hidden_units=32, summary_freq=5000)


@pytest.fixture
def cluster(monkeypatch):
    for name, value in {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # the learner, too, stays on loopback
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "PYTHONPATH": str(ROOT),
    }.items():
        monkeypatch.setenv(name, value)
    command = [sys.executable, "-m", "tests.support.cluster"]
    with psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        process.address = process.stdout.readline().strip()
        yield process


def workers_under(process):
    return [
        each for each in process.children(recursive=True) if is_running(each) and "ray::Worker" in each.name()
    ]


def is_private(processes):
    sockets = [each for process in processes if is_running(process) for each in process.net_connections()]
    hosts = {ipaddress.ip_address(each.laddr.ip.removeprefix("::ffff:")) for each in sockets}
    return bool(hosts) and all(host.is_loopback for host in hosts)


def latest_step(trainer):
    return int([0, *re.findall(r"step (\d+)", trainer.said.replace(",", ""))][-1])


@pytest.mark.slow
def test_auto_learns_from_workers_that_explore_as_it_does(cluster):
    flags = "auto", "--mock=lock", f"--ray={cluster.address}", "--num-envs=2", "--seed=1", "--json"
    with Trainer(*flags, *sets(max_steps=48_000, hidden_units=32, batch_size=64)) as trainer:
        assert trainer.finish().json["behaviors"]["Lock"]["mean_return"] > 0.8


@pytest.mark.slow
def test_builds_on_two_nodes_learn_past_a_killed_worker_and_a_lost_node(cluster):
    build = sparring("mock", "reach", "--option=agents=48", "--write-build=build").out.strip()
    flags = f"--env={build}", f"--ray={cluster.address}", "--num-envs=3", "--base-port=0", "--seed=1", *EAGER
    with Trainer("--restarts-rate-limit-n=2", *flags, *sets(max_steps="1e7", normalize="true")) as trainer:
        trainer.wait_for("connected on port", times=3)
        workers = workers_under(cluster)
        assert len({each.ppid() for each in workers}) == len(workers) == 2  # each node has its own raylet
        assert is_private([*cluster.children(recursive=True), psutil.Process(trainer.process.pid)])
        orphans = workers[0].children(recursive=True)
        workers[0].kill()
        trainer.wait_for("was lost")
        trainer.wait_for("connected on port", times=4)
        wait_until(lambda: len(workers_under(cluster)) == 2 and not any(map(is_running, orphans)))
        print(file=cluster.stdin, flush=True)
        trainer.wait_for("was lost", times=2)
        goal = max(latest_step(trainer) + 20_000, 80_000)
        wait_until(lambda: latest_step(trainer) >= goal)
        stopped = trainer.finish(signal.SIGTERM).json["behaviors"]["Reach"]
    assert stopped["mean_return"] > 6  # acting at random earns 2
    assert Path("results/unnamed/run_logs/Player-2.log").is_file()
    with Trainer(*flags, "--resume", *sets(max_steps=stopped["steps"] + 40_000, normalize="true")) as trainer:
        assert trainer.finish().json["behaviors"]["Reach"]["mean_return"] > 6
    wait_until(lambda: not workers_under(cluster))


@pytest.mark.slow
def test_a_local_cluster_is_private_and_a_lesson_counts_only_its_own_episodes():
    lessons = [
        f"{{name: L{n}, value: {spread}, completion_criteria: "
        "{behavior: Reach, measure: reward, threshold: 2, min_lesson_length: 10, signal_smoothing: false}}"
        for n, spread in enumerate([0.1, 1000, 1])  # the second cannot be passed, as no target is in reach
    ]
    Path("c.yaml").write_text(
        f"environment_parameters: {{spread: {{curriculum: [{', '.join(lessons)}]}}}}", "utf-8"
    )
    flags = "--mock=reach", "--option=agents=1", "--ray=local", "--num-envs=2", "--ray-workers=2", "--seed=1"
    with Trainer("c.yaml", *flags, *quick(max_steps=12_000, buffer_size=100_000)) as trainer:
        trainer.wait_for("Training 'Reach'")
        processes = trainer.descendants()
        assert is_private(processes)
        assert not any("dashboard.py" in " ".join(each.cmdline()) for each in processes if is_running(each))
        assert trainer.finish().json["lessons"] == {"spread": 1}
    history = read_history(Path("results/ppo/Reach"))
    assert history[RETURN].values[-1] < 0.01 and history[LESSON + "spread"].values[-1] == 1
    wait_until(lambda: not any(map(is_running, processes)))


@pytest.mark.slow
def test_one_program_can_start_a_local_cluster_twice():
    program = (
        "from sparring.distributed.cluster import joined\n" + 2 * "with joined('local', 1): print('up')\n"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).count("up") == 2


@pytest.mark.slow
def test_memory_groups_self_play_and_exploring_work_on_workers(cluster):
    def result(game, config, *flags):
        where = f"--mock={game}", f"--ray={cluster.address}", "--num-envs=2", f"--run-id={game}"
        with Trainer(config, *where, "--seed=1", *flags) as trainer:
            (behavior,) = trainer.finish().json["behaviors"].values()
        return behavior

    assert result("recall", "memory", "--set=max_steps=25000")["mean_return"] > 0.8
    assert result("relay", "poca", "--set=max_steps=30000")["mean_group_return"] > 0.7
    assert result("duel", "self_play")["elo"] > 1250
    assert result("xor", "dqn")["mean_return"] > 0.9
    with Trainer(f"--mock={FAULTY}", "--option=fault=nan", f"--ray={cluster.address}") as trainer:
        assert "agent 7 sent nan at [3]" in trainer.finish().refusal


@pytest.mark.slow
def test_workers_keep_bad_frames_from_the_learner(cluster):
    where = "--mock=tests.support.games:Glitchy", f"--ray={cluster.address}", "--num-envs=2", "--seed=1"
    with Trainer(*where, "--option=column=rewards", *quick(max_steps=20_000)) as trainer:
        reach = trainer.finish().json["behaviors"]["Reach"]
    history = read_history(Path("results/ppo/Reach"))
    assert sum(history[BAD_FRAMES].values) > 0 and trainer.said.count("sent 1e+06 as its reward") == 1
    assert max(history[RETURN].values) < 10 and reach["best_return"] < 10


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--ray=local"], "Give --env, --mock or --gym"),
        (["genetic", "--mock=xor", "--ray=local"], "trainer_type genetic"),
        (["--mock=xor", "--ray-workers=2"], "needs --ray"),
        (["--mock=xor", "--ray=ray://head"], "HOST:PORT"),
    ],
)
def test_what_ray_cannot_do_is_refused(flags, complaint):
    assert complaint in sparring("learn", *flags).refusal and not list(Path().glob("results/*/*"))


def test_an_address_where_nothing_listens_is_refused_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        assert "nothing answers there" in sparring("learn", "--mock=xor", f"--ray={address}").refusal
