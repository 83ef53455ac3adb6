"""Teams that share a cluster: their data, their quota, their rights, and what a job leaves."""

import tempfile
from pathlib import Path

import pytest

from tests.cluster.jobs import PATIENCE, TEXTS, open_store, unique, word_count
from tests.cluster.test_command import adopt, podreduce
from tests.support.cluster import CHART, dev_cluster, helm, kubectl
from tests.support.waiting import wait_for

pytestmark = [pytest.mark.cluster, pytest.mark.usefixtures("side_by_side")]


def may(user, namespace, *request):
    answer = kubectl("auth", "can-i", "--as", user, "-n", namespace, *request, check=False)
    return answer.startswith("yes")


def test_one_namespace_cannot_read_anothers_data_and_a_deleted_one_blocks_no_upgrade(cluster):
    system, a, b = namespaces = [unique(name) for name in ("system", "a", "b")]
    values = ["crd.install=false", f"jobNamespaces={{{a},{b}}}"]
    values += [f"perNamespace.{b}.submitters[0].{pair}" for pair in ("kind=User", "name=bob")]
    options = ["--install", "-n", system, "--values=-", *(f"--set={value}" for value in values)]
    try:
        for namespace in namespaces:
            kubectl("create", "namespace", namespace)
        helm("upgrade", "podreduce", CHART, *options, input=dev_cluster("values"))
        for namespace in (a, b):
            store = f"statefulset/podreduce-store-{namespace}"
            kubectl("rollout", "status", "-n", system, store, f"--timeout={PATIENCE}s")
        writer = cluster.submit("writer", namespace=a, texts=["secret\n"])
        writer.wait(phase="Succeeded")
        assert podreduce(f"cat -n {a} {writer.name}").stdout == "secret\t1\n"

        theirs = {"inputs": [{"path": writer.spec["output"]["path"]}], "maxAttempts": 1}
        their_store = f"http://podreduce-store-{a}.{system}.svc:8333"
        pointed = {"env": [{"name": "AWS_ENDPOINT_URL", "value": their_store}]}
        readers = {
            "no input file": cluster.submit("reader", namespace=b, **theirs),
            "InvalidAccessKeyId": cluster.submit("reader", namespace=b, pod=pointed, **theirs),
        }
        for words, reader in readers.items():
            assert words in reader.wait(phase="Failed")["message"]
        tunnel = ("create", "--subresource=portforward")
        assert may("bob", system, *tunnel, f"pods/podreduce-store-{b}-0")
        assert not may("bob", system, *tunnel, f"pods/podreduce-store-{a}-0")

        kubectl("delete", "namespace", b, f"--timeout={PATIENCE}s")
        said = helm("upgrade", "podreduce", CHART, *options, input=dev_cluster("values"))
        assert f"{b} does not exist, and was left out" in said
        assert podreduce(f"cat -n {a} {writer.name}").stdout == "secret\t1\n"
    finally:
        kubectl("delete", "namespace", *namespaces, "--ignore-not-found", "--wait=false")


def test_a_small_job_finishes_beside_a_large_one_that_fills_their_quota(cluster):
    # The quota covers only these jobs' priority class, so other tests go on.
    scope = cluster.create("PriorityClass", unique("quota"), "scheduling.k8s.io/v1", value=0)
    match = {"scopeName": "PriorityClass", "operator": "In", "values": [scope]}
    quota = {"hard": {"limits.cpu": "1"}, "scopeSelector": {"matchExpressions": [match]}}
    cluster.create("ResourceQuota", scope, spec=quota)
    kubectl("wait", f"resourcequota/{scope}", r"--for=jsonpath={.status.used.limits\.cpu}=0")

    def submit(name, cpu, **options):
        sized = {"resources": {"limits": {"cpu": cpu}}}
        pod = {"priorityClassName": scope}
        return cluster.submit(name, pod=pod, map=sized, reduce=sized, **options)

    submit("huge", 2).wait_for_message("A pod cannot start: it is larger than the whole quota")
    large = submit("large", 0.5, texts=["a\n"] * 40, code=word_count("time.sleep(1)"))
    large.wait(phase="Mapping", holdup="Queued")
    submit("small", 1, texts=TEXTS[:1]).check_counts()  # its pods need the room of two others
    assert large.status["tasks"]["map"]["done"] <= 12
    kubectl("patch", "resourcequota", scope, "-p", '{"spec": {"hard": {"limits.cpu": "9"}}}')


def test_a_job_that_is_deleted_with_its_secret_leaves_nothing(cluster):
    name, folder = unique("keyed"), f"s3://podreduce/{unique('tests')}"
    kubectl("create", "secret", "generic", name, "--from-literal=TOKEN=abc")
    with tempfile.TemporaryDirectory() as here:
        Path(here, "in").write_text("a customer's record\n")
        check = "assert (os.environ['TOKEN'], os.environ['TYPED']) == ('abc', '$(TOKEN)$$')"
        Path(here, "job.py").write_text(f"{word_count()['python']}\n{check}")
        options = f"--secret {name} --env HELD=map-0 --env TYPED=$(TOKEN)$$ --name {name}"
        podreduce(f"submit job.py -i in -o {folder}/out {options}", cwd=here)
    job = adopt(cluster, name)
    job.running_pod("map-0")
    kubectl("delete", "secret", name)
    assert podreduce(f"delete {name}").stderr == f"Deleted the job {name}\n"
    left = [entry.url for entry in open_store().list(folder)]
    assert (job.read(), left) == (None, [])
    wait_for(lambda: not job.pods(), "its pods to go", PATIENCE)


@pytest.mark.parametrize(("role", "may_create"), [("view", False), ("edit", True), ("admin", True)])
def test_kubernetes_own_roles_cover_jobs(cluster, role, may_create):
    user = unique(role)
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "User", "name": user}],
    }
    cluster.create("RoleBinding", user, "rbac.authorization.k8s.io/v1", **binding)
    wait_for(lambda: may(user, "default", "list", "mrjobs"), "the binding to count", PATIENCE)
    assert may(user, "default", "create", "mrjobs") == may_create
    assert not may(user, "default", "patch", "mrjobs", "--subresource=status")
