"""A long, seeded mix of faults against a stream of jobs, each of which must end right.

dev/cluster run python -m tests.cluster.chaos --minutes 10 --seed 1
"""

import argparse
import random
import time

from podreduce.planner.merging import OVERRIDE_VARIABLE
from podreduce.spec import names
from tests.cluster.disruptions import OPERATOR, STORE, kill_operator, node2_killed, scaled
from tests.cluster.jobs import Cluster, unique, word_count
from tests.support import graphs
from tests.support.cluster import kubectl

JOBS_AT_ONCE = 3
MOST_FAULTS_A_ROUND = 20


def delete_a_pod(dice, job):
    if pods := job.pods():
        name = dice.choice(pods)["metadata"]["name"]
        how = dice.choice(["--wait=false", "--force"])
        kubectl("delete", "pod", name, "--ignore-not-found", how)


def delete_all_pods(dice, job):
    kubectl("delete", "pods", "-l", f"{names.JOB_UID_LABEL}={job.uid}", "--wait=false")


def change_parallelism(dice, job):
    job.edit(parallelism=dice.randint(1, 4))


def suspend(dice, job):
    job.edit(suspend=True)
    time.sleep(dice.uniform(0, 3))
    job.edit(suspend=False)


def restart_operator(dice, job):
    kill_operator()


def double_operator(dice, job):
    with scaled(OPERATOR, 2):
        time.sleep(dice.uniform(5, 15))


def restart_store(dice, job):
    with scaled(STORE, 0):
        time.sleep(dice.uniform(0, 15))


def lose_node(dice, job):
    with node2_killed():
        time.sleep(dice.uniform(5, 50))


WEIGHTS = {
    delete_a_pod: 12,
    delete_all_pods: 3,
    change_parallelism: 3,
    suspend: 3,
    restart_operator: 3,
    double_operator: 1,
    restart_store: 1,
    lose_node: 1,
}


def submit(cluster, dice):
    def text():
        return "".join(f"w{dice.randrange(50)} w{dice.randrange(500)}\n" for _ in range(100))

    return cluster.submit(
        "chaos",
        code=word_count("time.sleep(0.01)"),
        texts=[text() for _ in range(dice.randint(2, 8))],
        reducers=dice.randint(1, 3),
        parallelism=2,
        backupTasks=True,
        pod={"env": [{"name": OVERRIDE_VARIABLE, "value": dice.choice(["always", "never"])}]},
    )


def submit_graph(cluster, dice):
    """Returns the job, and the lines that it must write."""
    steps = graphs.draw_graph(dice, most_steps=4)
    texts = graphs.draw_inputs(dice, steps)
    right = graphs.Oracle(steps, texts).outputs
    job = cluster.submit(
        "graph",
        code={"python": f"import podreduce as mr\n{graphs.source_of(steps)}"},
        inputs=[{"name": name, "text": text} for name, text in texts.items()],
        namedOutputs={n: {"path": f"s3://podreduce/tests/{unique(n)}"} for n in right if n},
        splitSize=dice.choice([100, 10_000]),
        parallelism=2,
        backupTasks=True,
    )
    return job, [[str(key), str(value)] for key, value in right[""]]


def run_round(seed):
    dice = random.Random(seed)
    with Cluster() as cluster:
        jobs = [submit(cluster, dice) for _ in range(JOBS_AT_ONCE - 1)]
        graph, lines = submit_graph(cluster, dice)
        jobs.append(graph)
        for fault in dice.choices(list(WEIGHTS), list(WEIGHTS.values()), k=MOST_FAULTS_A_ROUND):
            time.sleep(dice.uniform(0.5, 4))
            if not (unfinished := [job for job in jobs if "completionTime" not in job.status]):
                break
            job = dice.choice(unfinished)
            print(f"seed {seed}: {fault.__name__} ({job.status.get('phase')})", flush=True)
            fault(random.Random(dice.random()), job)
        for job in jobs:
            status = job.wait(phase="Succeeded") if job is graph else job.check_counts()
            assert job is not graph or job.output() == lines, f"{job.name} has a wrong output"
            print(f"seed {seed}: right after {status['retries']} retries", flush=True)
            job.delete()
            assert job.working_data() == [], f"{job.name} left working data behind"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=10, help="start no round after this")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    seed, end = options.seed, time.monotonic() + 60 * options.minutes
    run_round(seed)
    while time.monotonic() < end:
        seed += 1
        run_round(seed)


if __name__ == "__main__":
    main()
