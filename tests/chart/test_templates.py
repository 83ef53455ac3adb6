import re

import pytest
import yaml

from podreduce_operator.settings import SETTINGS_VARIABLE, ChartSettings
from tests.chart.rendering import Refused, Release
from tests.support.cluster import ROOT

CERTIFICATE = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"


@pytest.fixture(scope="module")
def bundled():
    return Release(
        jobNamespaces=["team", "2024"],
        submitters=[{"kind": "Group", "name": "analysts"}],
        viewers=[{"kind": "User", "name": "auditor"}],
        imagePullSecrets=[{"name": "registry"}],
        worker={"allowedServiceAccounts": ["trusted"], "serviceAccountAnnotations": {"role": "r"}},
        serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}},
    )


def outside(name="podreduce", **s3):
    return Release(name, s3={"bucket": "data", **s3})


def settings_of(workload):
    [container] = workload["spec"]["template"]["spec"]["containers"]
    variable = container["env"][0]
    assert variable["name"] == SETTINGS_VARIABLE
    return ChartSettings.model_validate_json(variable["value"])


def test_the_crd_is_the_generated_one_and_outlives_the_release(bundled):
    expected = yaml.safe_load((ROOT / "crds/mapreducejobs.yaml").read_text(encoding="utf-8"))
    expected["metadata"].setdefault("annotations", {})["helm.sh/resource-policy"] = "keep"
    assert bundled.all("CustomResourceDefinition") == [expected]


def test_the_operator_and_its_uninstall_hook_understand_their_settings(bundled):
    settings = settings_of(bundled.one("Deployment", "podreduce-operator"))
    assert settings == settings_of(bundled.one("Job", "podreduce-uninstall"))
    assert (settings.namespace, settings.namespaces) == ("system", ["team", "2024"])
    assert settings.allowed_service_accounts == ["trusted"]
    assert settings.image_pull_secrets == [{"name": "registry"}]
    assert (settings.defaults.parallelism, settings.defaults.memory) == (8, 2**30)
    assert settings.deployment == settings.service_account == "podreduce-operator"
    worker = bundled.one("ServiceAccount", settings.worker_service_account, "2024")
    assert worker["metadata"]["annotations"] == {"role": "r"}


def test_an_upgrade_first_tries_every_image_of_the_stores():
    other = {"b": {"store": {"image": {"tag": "other"}}}}
    release = Release(jobNamespaces=["a", "b", "c"], perNamespace=other)
    stores = [each["spec"]["template"]["spec"] for each in release.all("StatefulSet")]
    used = {c["image"] for pod in stores for c in (*pod["initContainers"], *pod["containers"])}
    hook = release.one("Job", "podreduce-image-check")
    assert hook["metadata"]["annotations"]["helm.sh/hook"] == "pre-upgrade"
    assert sorted(c["image"] for c in hook["spec"]["template"]["spec"]["containers"]) == sorted(
        used
    )
    assert len(used) == 3 and len(outside().all("Job")) == 1


def test_jobs_run_in_the_releases_namespace_by_default():
    assert settings_of(outside().one("Deployment", "podreduce-operator")).namespaces == ["system"]


def test_every_pod_is_restricted(bundled):
    assert len(bundled.pods()) == 6
    for pod in bundled.pods():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert pod["spec"]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        for container in pod["spec"]["containers"]:
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }


def test_the_operator_has_these_rights_and_no_others(bundled):
    in_job_namespaces = {
        "mapreducejobs": "delete get list patch watch",
        "mapreducejobs/status": "patch",
        "pods": "create delete get list watch",
        "events": "create list",
        "namespaces": "get",  # a Role gives it for its own namespace alone
    }
    assert bundled.rights("podreduce-operator") == {
        ("system", "deployments/scale:podreduce-operator"): "patch",
        ("system", "pods"): "list",
        ("system", "namespaces"): "get",
        **{(n, what): verbs for n in ("team", "2024") for what, verbs in in_job_namespaces.items()},
    }
    assert bundled.all("ClusterRoleBinding") == []


def test_workers_have_no_rights_and_viewers_only_read(bundled):
    assert bundled.rights("podreduce-worker") == {}
    rights = bundled.rights("auditor")
    assert {what for _, what in rights} == {"mapreducejobs", "pods", "pods/log", "events"}
    assert set(rights.values()) == {"get", "get list watch"}


def test_submitters_also_write_jobs_and_reach_the_store(bundled):
    more = dict(bundled.rights("analysts").items() - bundled.rights("auditor").items())
    assert {key: verbs for key, verbs in more.items() if "2024" not in str(key)} == {
        ("team", "mapreducejobs"): "create delete get list patch update watch",
        ("team", "secrets:podreduce-storage"): "get",
        ("team", "configmaps:podreduce-storage"): "get",
        ("system", "pods:podreduce-store-team-0"): "get",
        ("system", "pods/portforward:podreduce-store-team-0"): "create get",
    }


def test_a_single_namespace_gets_the_main_stores_keys():
    release = Release(jobNamespaces=["team"])
    keys = release.secret("podreduce-store", "system")
    assert release.secret("podreduce-storage", "team") == {
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_ENDPOINT_URL": "http://podreduce-store.system.svc:8333",
        "AWS_REGION": "us-east-1",
        "PODREDUCE_BUCKET": "podreduce",
        "PODREDUCE_STORE_POD": "system/podreduce-store-0",
        "PODREDUCE_SYNC_URL": "http://podreduce-store.system.svc:8334/",
    }
    assert len(keys["secretKey"]) == 40
    assert keys["secretKey"] != Release().secret("podreduce-store", "system")["secretKey"]


def test_naming_a_bucket_replaces_the_bundled_store():
    release = outside(
        endpoint="https://s3.test", accessKey="id", secretKey='a"b: $(c)', caPem=CERTIFICATE
    )
    assert [each for each in release.resources if "store" in each["metadata"]["name"]] == []
    assert release.secret("podreduce-storage", "system") == {
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": 'a"b: $(c)',
        "AWS_ENDPOINT_URL": "https://s3.test",
        "AWS_REGION": "us-east-1",
        "PODREDUCE_BUCKET": "data",
        "PODREDUCE_CA_PEM": CERTIFICATE,
    }


def test_keys_can_come_from_elsewhere():
    assert outside().secret("podreduce-storage", "system").keys() == {
        "AWS_REGION",
        "PODREDUCE_BUCKET",
    }
    assert outside(createSecret=False).all("Secret") == []


def test_the_service_monitor_finds_the_operator(bundled):
    monitor = bundled.one("ServiceMonitor", "podreduce-operator")
    service = bundled.one("Service", "podreduce-operator")
    selector = service["spec"]["selector"].items()
    [pod] = (p for p in bundled.pods() if selector <= p["metadata"]["labels"].items())
    assert pod["spec"]["containers"][0]["name"] == "operator"
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= selector
    assert outside().all("ServiceMonitor") == []


def test_the_longest_release_name_gives_valid_names():
    for resource in outside("a.b-" * 13 + "c").resources:
        if resource["kind"] != "CustomResourceDefinition":
            assert re.fullmatch("[a-z][-a-z0-9]{0,61}[a-z0-9]", resource["metadata"]["name"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"jobNamespace": ["a"]}, "jobNamespace"),
        ({"jobNamespaces": ["a", "a"]}, "jobNamespaces"),
        ({"worker": {"parallelism": 0}}, "parallelism"),
        ({"worker": {"allowedServiceAccounts": ["podreduce-operator"]}}, "operator's account"),
        ({"s3": {"endpoint": "https://s3.test"}}, "set s3.bucket too"),
        ({"s3": {"bucket": "s3://data"}}, "bucket"),
        ({"s3": {"bucket": "data", "endpoint": "s3.test"}}, "endpoint"),
        ({"s3": {"bucket": "data", "accessKey": "id"}}, "s3.secretKey"),
        ({"s3": {"bucket": "data", "caPem": "ca.pem"}}, "caPem"),
        ({"s3": {"bucket": "data", "caPem": CERTIFICATE + "BEGIN PRIVATE KEY"}}, "private key"),
        ({"store": {"secretKey": "key"}}, "store.accessKey"),
        ({"submitters": [{"kind": "ServiceAccount"}]}, "name"),
        (
            {"worker": {"resources": {"limits": {"memory": "1GB"}}}},
            "worker.resources.limits.memory",
        ),
        ({"worker": {"resources": {"limits": {"memroy": "1Gi"}}}}, "memroy"),
        (
            {"worker": {"resources": {"requests": {"memory": "2Gi"}}}},
            "requests.memory .2Gi. is above",
        ),
        ({"worker": {"resources": {"limits": {"cpu": 0.25}}}}, "requests.cpu .500m. is above"),
        ({"store": {"resources": {"limits": {"memory": "4m"}}}}, "store.resources"),
        ({"worker": {"pod": {"tolerations": [{"efect": "NoSchedule"}]}}}, "efect"),
        ({"worker": {"pod": {"volumes": [{"name": "a", "hostPath": {}}]}}}, "hostPath"),
        ({"perNamespace": {"typo": {}}}, "typo, which is not in jobNamespaces"),
        ({"perNamespace": {"system": {"worker": {"parallelism": 0}}}}, "parallelism"),
        ({"perNamespace": {"system": {"s3": {"kmsKeyId": "k"}}}}, "perNamespace.system.s3.bucket"),
        (
            {"s3": {"bucket": "b", "createSecret": False, "accessKey": "a", "secretKey": "s"}},
            "not be used",
        ),
    ],
)
def test_wrong_values_are_refused_by_name(values, message):
    with pytest.raises(Refused, match=message):
        Release(**values)
