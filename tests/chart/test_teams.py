"""Several job namespaces in one release."""

import pytest

from tests.chart.rendering import Refused, Release
from tests.chart.test_platforms import operator_of
from tests.chart.test_templates import settings_of

KEYS = {"accessKey": "access", "secretKey": "secret-secret"}


def group(name):
    return [{"kind": "Group", "name": name}]


def test_each_namespace_has_a_store_that_only_its_own_people_and_pods_reach():
    long = "b" * 63
    release = Release(
        jobNamespaces=["a", long],
        perNamespace={"a": {"submitters": group("a-team"), "store": {"size": "1Ti"}}},
        networkPolicy={"enabled": True},
    )
    one, other = (release.secret("podreduce-storage", name) for name in ("a", long))
    for key in ("AWS_SECRET_ACCESS_KEY", "AWS_ENDPOINT_URL", "PODREDUCE_STORE_POD"):
        assert one[key] != other[key]
    stores = release.all("StatefulSet")
    claims = (store["spec"]["volumeClaimTemplates"][0]["spec"] for store in stores)
    assert [claim["resources"]["requests"]["storage"] for claim in claims] == ["1Ti", "20Gi"]
    assert max(len(store["metadata"]["name"]) for store in stores) <= 52
    assert {key for key in release.rights("a-team") if key[0] != "a"} == {
        ("system", "pods:podreduce-store-a-0"),
        ("system", "pods/portforward:podreduce-store-a-0"),
    }
    [rule] = release.one("NetworkPolicy", "podreduce-store-a")["spec"]["ingress"]
    assert rule["from"][0]["namespaceSelector"]["matchExpressions"][0]["values"] == ["a", "system"]


def test_with_no_cluster_to_ask_the_values_must_say_who_has_the_main_store():
    teams = {"jobNamespaces": ["a", "b", "c"]}
    with pytest.raises(Refused, match=r"set store.sharedBy"):
        Release(**teams, store=KEYS)
    teams["store"] = KEYS | {"sharedBy": ["a", "b"]}
    with pytest.raises(Refused, match=r"perNamespace.c.store.accessKey"):
        Release(**teams)
    teams["perNamespace"] = {"c": {"store": {"accessKey": "c", "secretKey": "c-secret"}}}
    release = Release(**teams)
    keys = [release.secret("podreduce-storage", name)["AWS_ACCESS_KEY_ID"] for name in "abc"]
    assert keys == ["access", "access", "c"] and release.resources == Release(**teams).resources


def test_a_namespace_has_its_own_role_defaults_and_bucket():
    own = {"parallelism": 32, "allowedServiceAccounts": [], "ttlSecondsAfterFinished": 0}
    own |= {"serviceAccountAnnotations": {"role": "a"}, "resources": {"limits": {"memory": "4Gi"}}}
    release = Release(
        jobNamespaces=["a", "b"],
        s3={"bucket": "all", "requesterPays": True},
        worker={"allowedServiceAccounts": ["trusted"], "ttlSecondsAfterFinished": 60},
        perNamespace={"a": {"worker": own, "s3": {"bucket": "a-data", "requesterPays": False}}},
    )
    a, b = map(settings_of(operator_of(release)).for_namespace, "ab")
    assert (a.defaults.parallelism, a.defaults.memory, a.resources.requests["cpu"]) == (
        32,
        4 << 30,
        "500m",
    )
    assert (a.allowed_service_accounts, a.ttl_seconds_after_finished) == ([], 0)
    assert (b.parallelism, b.allowed_service_accounts, b.ttl_seconds_after_finished) == (
        8,
        ["trusted"],
        60,
    )
    accounts = (release.one("ServiceAccount", "podreduce-worker", name) for name in "ab")
    assert [each["metadata"]["annotations"] for each in accounts] == [{"role": "a"}, {}]
    assert release.secret("podreduce-storage", "a") == {
        "AWS_REGION": "us-east-1",
        "PODREDUCE_BUCKET": "a-data",
    }


def test_the_s3_settings_apply_beside_a_teams_own_secret():
    s3 = {"bucket": "data", "createSecret": False, "kmsKeyId": "alias/jobs", "requesterPays": True}
    s3 |= {"publicBuckets": ["open"], "endpoint": "https://s3.test", "region": "eu-west-1"}
    release = Release(jobNamespaces=["a"], s3=s3)
    assert release.one("ConfigMap", "podreduce-storage", "a")["data"] == {
        "AWS_DEFAULT_REGION": "eu-west-1",
        "AWS_ENDPOINT_URL": "https://s3.test",
        "PODREDUCE_BUCKET": "data",
        "PODREDUCE_KMS_KEY_ID": "alias/jobs",
        "PODREDUCE_PUBLIC_BUCKETS": "open",
        "PODREDUCE_REQUESTER_PAYS": "true",
    }
    assert settings_of(operator_of(release)).has_storage_config_map


def test_kubernetes_own_roles_cover_jobs_but_not_their_status():
    roles = Release().all("ClusterRole")
    assert [rule["resources"] for role in roles for rule in role["rules"]] == [
        ["mapreducejobs"]
    ] * 2
    assert Release(crd={"aggregateRoles": False}).all("ClusterRole") == []
