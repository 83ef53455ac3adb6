"""What OpenShift, Argo CD and an administrator's own rules need of the chart."""

import pytest

from tests.chart.rendering import Refused, Release
from tests.chart.test_templates import settings_of

USER_FIELDS = {"runAsUser", "runAsGroup", "fsGroup"}


def operator_of(release):
    return release.one("Deployment", "podreduce-operator")


def test_on_openshift_no_pod_names_a_user():
    release = Release(flags=["--api-versions", "security.openshift.io/v1"])
    for pod in (each["spec"] for each in release.pods()):
        for part in (pod, *pod["containers"], *pod.get("initContainers", ())):
            assert not USER_FIELDS & set(part["securityContext"])
        assert pod["securityContext"]["runAsNonRoot"]
    assert not settings_of(operator_of(release)).fixes_user
    assert settings_of(operator_of(Release())).fixes_user


def test_the_operator_learns_that_it_is_on_autopilot():
    assert settings_of(
        operator_of(Release(flags=["--api-versions", "auto.gke.io/v1"]))
    ).is_autopilot
    assert not settings_of(operator_of(Release())).is_autopilot


def test_the_usual_values_reach_their_pods():
    spread = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    pod = {"runtimeClassName": "gvisor", "topologySpreadConstraints": [spread]}
    pod["env"] = [{"name": "URL", "value": "$(HOST)/$$"}]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": []}}
    release = Release(
        commonLabels={"owner": "data", "app.kubernetes.io/name": "ignored"},
        operator={
            "podLabels": {"a": "b"},
            "env": [{"name": "A", "value": "1"}],
            "affinity": affinity,
        },
        worker={"pod": pod | {"securityContext": {"fsGroup": 7}}},
        prometheusRule={"enabled": True},
    )
    for resource in (*release.resources, *release.pods()):
        assert resource["metadata"]["labels"]["owner"] == "data"
    template = operator_of(release)["spec"]["template"]
    assert template["metadata"]["labels"].items() >= {
        ("a", "b"),
        ("app.kubernetes.io/name", "podreduce"),
    }
    assert template["spec"]["affinity"].keys() == {"nodeAffinity", "podAntiAffinity"}
    ours, theirs = template["spec"]["containers"][0]["env"]
    assert "$" not in ours["value"] and theirs == {"name": "A", "value": "1"}
    settings = settings_of(operator_of(release))
    assert settings.pod.to_fields().items() >= pod.items()
    assert (settings.pod.labels["owner"], settings.security_context) == ("data", {"fsGroup": 7})
    assert release.one("PrometheusRule", "podreduce-operator")["spec"]["groups"]


def test_with_the_stores_keys_each_rendering_is_the_same():
    keys = {"accessKey": "access", "secretKey": "secret-secret"}
    assert Release(store=keys).resources == Release(store=keys).resources


@pytest.mark.parametrize(
    ("version", "is_trusted"), [("1.31.2-eks-7f9249a", False), ("1.34.0", True)]
)
def test_the_operator_learns_the_kubernetes_version(version, is_trusted):
    settings = settings_of(operator_of(Release(flags=["--kube-version", version])))
    assert settings.defaults.trusts_waits_for_room == is_trusted


def test_an_administrators_defaults_reach_the_operator():
    pod = {"nodeSelector": {"pool": "spot"}, "tolerations": [{"key": "spot", "operator": "Exists"}]}
    operator = operator_of(
        Release(
            worker={"pod": pod, "ttlSecondsAfterFinished": 0},
            operator={"replicas": 2, "priorityClassName": "high"},
        )
    )
    settings = settings_of(operator)
    assert (settings.pod.to_fields(), settings.ttl_seconds_after_finished) == (pod, 0)
    assert operator["spec"]["replicas"] == 2
    assert operator["spec"]["template"]["spec"]["priorityClassName"] == "high"


@pytest.mark.parametrize(
    "pod", [{"hostNetwork": True}, {"serviceAccountName": "podreduce-operator"}]
)
def test_defaults_cannot_give_tasks_more_than_a_job_may_ask_for(pod):
    with pytest.raises(Refused):
        Release(worker={"pod": pod})


def test_the_network_policy_opens_the_store_to_the_job_namespaces_alone():
    assert not Release().all("NetworkPolicy")
    release = Release(networkPolicy={"enabled": True}, jobNamespaces=["team"])
    assert "ingress" not in release.one("NetworkPolicy", "podreduce-worker", "team")["spec"]
    [rule] = release.one("NetworkPolicy", "podreduce-store")["spec"]["ingress"]
    assert rule["from"][0]["namespaceSelector"]["matchExpressions"][0]["values"] == [
        "team",
        "system",
    ]
    containers = release.one("StatefulSet", "podreduce-store")["spec"]["template"]["spec"][
        "containers"
    ]
    assert {each["port"] for each in rule["ports"]} == {
        p["name"] for c in containers for p in c["ports"]
    }


def test_the_stores_options_reach_the_secret():
    s3 = {"bucket": "data", "kmsKeyId": "key", "requesterPays": True, "publicBuckets": ["a", "b"]}
    assert (
        Release(s3=s3).secret("podreduce-storage", "system").items()
        >= {
            "PODREDUCE_KMS_KEY_ID": "key",
            "PODREDUCE_REQUESTER_PAYS": "true",
            "PODREDUCE_PUBLIC_BUCKETS": "a,b",
        }.items()
    )


@pytest.mark.parametrize("labels", [{"owner": "data team"}, {"cost centre": "7"}, {"a": "b" * 64}])
def test_a_label_that_kubernetes_would_refuse_is_refused_by_helm(labels):
    with pytest.raises(Refused, match=r"commonLabels|cost centre"):
        Release(commonLabels=labels)
