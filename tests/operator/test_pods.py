"""What a job may ask for, and the pod that it gets."""

import json

import pytest
from msgspec.structs import replace

from podreduce.scheduler import Launch, World, schedule
from podreduce.spec import names, protocol
from podreduce.spec.job import parse_spec
from podreduce.spec.pod import PodSettings
from podreduce.spec.status import JobStatus
from podreduce_operator.admission import admit
from podreduce_operator.pods import pod_for
from tests.operator.rig import SETTINGS, SPEC
from tests.support.platforms import old_karpenter_ignores


def first_pod(fields, near=None, avoid_nodes=(), settings=SETTINGS, **changes):
    spec = admit(SPEC | fields, "default", settings).spec
    world = World(name="job", uid="uid", defaults=SETTINGS.defaults, attempts=[])
    (launch,) = schedule(spec, JobStatus(), world, now=1).start
    launch = Launch(replace(launch.assignment, **changes), near or {}, avoid_nodes)
    return pod_for(launch, spec, "worker:1", settings)


def worker(pod):
    return pod["spec"]["containers"][0]


def test_a_job_cannot_replace_the_operators_labels_or_variables():
    forged = {
        "labels": {names.JOB_UID_LABEL: "other", names.BACKUP_LABEL: "true", "team": "a"},
        "env": [{"name": protocol.UID_VARIABLE, "value": "other"}, {"name": "A", "value": "1"}],
    }
    pod = first_pod({"pod": forged})
    labels = pod["metadata"]["labels"]
    assert (labels[names.JOB_UID_LABEL], labels["team"]) == ("uid", "a")
    assert names.BACKUP_LABEL not in labels
    values = [variable.get("value") for variable in worker(pod)["env"]]
    assert "1" in values
    assert "other" not in values


def test_credentials_come_by_reference_or_not_at_all():
    assert worker(first_pod({}))["envFrom"] == [{"secretRef": {"name": "podreduce-storage"}}]
    pod = first_pod({"storage": {"secretName": ""}})
    assert worker(pod)["envFrom"] == []
    assert pod["spec"]["automountServiceAccountToken"] is False


@pytest.mark.parametrize(
    ("chosen", "changes", "request_", "limit"),
    [
        ({}, {}, "256Mi", "512Mi"),
        ({}, {"memory": 1 << 30}, "512Mi", "1Gi"),
        ({"limits": {"memory": "128Mi"}}, {}, "128Mi", "128Mi"),
        ({"requests": {"memory": "2Gi"}}, {}, "2Gi", "2Gi"),
    ],
)
def test_the_memory_request_follows_the_limit(chosen, changes, request_, limit):
    resources = worker(first_pod({"map": {"resources": chosen}}, **changes))["resources"]
    assert resources == {
        "requests": {"cpu": "500m", "memory": request_},
        "limits": {"memory": limit},
    }


def test_only_the_plan_mounts_the_codes_config_map():
    def mounts(kind):
        pod = first_pod({"code": {"configMap": {"name": "code"}}}, kind=kind)
        return {mount["mountPath"] for mount in worker(pod)["volumeMounts"]}

    assert mounts("plan") - mounts("map") == {protocol.CONFIG_MAP_FOLDER}


def test_a_jobs_own_volume_can_be_the_working_folder():
    volumes = [{"name": "fast", "emptyDir": {}}]
    mount = {"name": "fast", "mountPath": protocol.WORK_FOLDER}
    pod = first_pod({"pod": {"volumes": volumes, "volumeMounts": [mount]}})
    assert [m for m in worker(pod)["volumeMounts"] if m["mountPath"] != "/tmp"] == [mount]
    assert volumes[0] in pod["spec"]["volumes"]


def test_preferences_are_added_to_the_jobs_own_affinity():
    own = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"a": "b"}}}
    pod = first_pod({"pod": {"affinity": own}}, near={"zone": "z"}, avoid_nodes=["node2"])
    required, preferred = pod["spec"]["affinity"]["nodeAffinity"].values()
    assert required == {"a": "b"}
    assert [term["preference"] for term in preferred] == [
        {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["z"]}]},
        {"matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["node2"]}]},
    ]


@pytest.mark.parametrize(
    ("pod", "is_allowed"),
    [
        ({}, True),
        ({"serviceAccountName": "reader"}, True),
        ({"serviceAccountName": "default"}, False),
        ({"serviceAccountName": "operator"}, False),
        ({"annotations": {"container.apparmor.security.beta.kubernetes.io/worker": "x"}}, False),
        ({"volumes": [{"name": "root", "hostPath": {"path": "/"}}]}, False),
    ],
)
def test_what_a_job_may_ask_for_even_if_the_chart_lists_the_operators_account(pod, is_allowed):
    careless = SETTINGS.model_copy(update={"allowed_service_accounts": ["reader", "operator"]})
    assert (admit(SPEC | {"pod": pod}, "default", careless).violation is None) == is_allowed


def test_the_charts_defaults_add_up_with_a_jobs_own_settings():
    spot = {"key": "spot", "operator": "Exists"}
    defaults = PodSettings.model_validate(
        {
            "nodeSelector": {"pool": "spot", "disk": "ssd"},
            "tolerations": [spot],
            "env": [{"name": "A", "value": "chart"}, {"name": "B", "value": "chart"}],
        }
    )
    own = {"nodeSelector": {"pool": "gpu"}, "env": [{"name": "A", "value": "job"}]}
    pod = first_pod({"pod": own}, settings=SETTINGS.model_copy(update={"pod": defaults}))
    assert pod["spec"]["nodeSelector"] == {"pool": "gpu", "disk": "ssd"}
    assert spot in pod["spec"]["tolerations"]
    variables = [(v["name"], v["value"]) for v in worker(pod)["env"] if v["name"] in ("A", "B")]
    assert sorted(variables) == [("A", "job"), ("B", "chart")]


STAGED = "s3://bucket/_podreduce/staged/default/job-0123456789ab"


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({}, 60),
        ({"ttlSecondsAfterFinished": 0}, 0),
        ({"storage": {"staged": STAGED}}, 60),
        (
            {
                "storage": {"staged": STAGED, "scratch": "s3://bucket/_podreduce"},
                "output": {"path": f"{STAGED}/output"},
            },
            None,
        ),
    ],
)
def test_the_default_time_to_live_spares_an_output_that_waits_for_its_download(fields, seconds):
    settings = SETTINGS.model_copy(update={"ttl_seconds_after_finished": 60})
    admission = admit(SPEC | fields, "default", settings)
    assert (admission.violation, admission.spec.ttl_seconds_after_finished) == (None, seconds)


def test_on_openshift_a_task_names_no_user():
    context = first_pod({}, settings=SETTINGS.model_copy(update={"fixes_user": False}))["spec"][
        "securityContext"
    ]
    assert context["runAsNonRoot"]
    assert not {"runAsUser", "runAsGroup", "fsGroup"} & set(context)


def test_a_queue_is_a_label_and_autoscalers_are_told_to_keep_off():
    own = {"annotations": {"karpenter.sh/do-not-disrupt": "false"}}
    metadata = first_pod({"queue": "batch", "pod": own})["metadata"]
    assert metadata["labels"]["kueue.x-k8s.io/queue-name"] == "batch"
    assert metadata["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] == "false"
    assert metadata["annotations"]["karpenter.sh/do-not-disrupt"] == "false"


def test_a_backup_keeps_away_from_the_slow_attempt_and_names_no_node():
    pod = first_pod({}, backup=True, kind="map")
    ((term,),) = pod["spec"]["affinity"]["podAntiAffinity"].values()
    slow = term["podAffinityTerm"]["labelSelector"]["matchLabels"]
    assert slow.items() <= first_pod({}, kind="map")["metadata"]["labels"].items()
    assert not slow.items() <= first_pod({}, kind="map", index=1)["metadata"]["labels"].items()
    assert not old_karpenter_ignores(pod)


@pytest.mark.parametrize(
    ("kind", "label", "has_them"),
    [
        ("map", "embed", True),
        ("reduce", "embed", True),
        ("seal", "embed", False),
        ("map", "", False),
    ],
)
def test_only_a_steps_own_pods_get_its_settings(kind, label, has_them):
    taint = {"key": "gpu", "operator": "Exists"}
    own = {"nodeSelector": {"pool": "gpu"}, "tolerations": [taint]}
    own["resources"] = {"limits": {"nvidia.com/gpu": 1}}
    fields = {"steps": {"embed": own}, "pod": {"nodeSelector": {"zone": "a"}}}
    pod = first_pod(fields, kind=kind, label=label)
    assert pod["spec"]["nodeSelector"] == {"zone": "a"} | (own["nodeSelector"] if has_them else {})
    assert (taint in pod["spec"]["tolerations"]) == has_them
    assert ("nvidia.com/gpu" in worker(pod)["resources"]["limits"]) == has_them


@pytest.mark.parametrize(("kind", "seconds"), [("map", 30), ("reduce", 30), ("seal", 5)])
def test_pods_that_keep_a_journal_get_time_to_upload_it(kind, seconds):
    assert first_pod({}, kind=kind)["spec"]["terminationGracePeriodSeconds"] == seconds


@pytest.mark.parametrize("may_offer", [True, False])
def test_only_a_pod_that_may_offer_calls_is_probed(may_offer):
    assert ("readinessProbe" in worker(first_pod({}, may_offer=may_offer))) == may_offer


def test_a_worker_that_has_just_exited_does_not_look_as_if_it_offered_calls():
    probe = worker(first_pod({}, may_offer=True))["readinessProbe"]
    seconds_to_notice_an_exit = 1
    assert (probe["failureThreshold"] - 1) * probe["periodSeconds"] > seconds_to_notice_an_exit


def test_a_cleanup_starts_without_the_secrets_and_claims_that_went_with_its_job():
    pod = {
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "gone", "key": "a"}}}],
        "envFrom": [{"secretRef": {"name": "gone"}}, {"configMapRef": {"name": "gone"}}],
        "volumes": [
            {"name": "ca", "secret": {"secretName": "gone"}},
            {"name": "models", "persistentVolumeClaim": {"claimName": "gone"}},
        ],
    }
    task, cleanup = (json.dumps(first_pod({"pod": pod}, kind=k)) for k in ("map", "cleanup"))
    assert (task.count('"gone"'), task.count('"optional": true')) == (5, 0)
    assert (cleanup.count('"gone"'), cleanup.count('"optional": true')) == (4, 4)
    assert '{"secretRef": {"name": "podreduce-storage"}}' in cleanup


@pytest.mark.parametrize("kind", ["seal", "merge", "commit", "cleanup"])
def test_control_pods_follow_the_plans_resources_but_take_no_gpu(kind):
    def resources(**fields):
        return parse_spec(SPEC | fields).resources_for(kind).to_fields()

    large = {"resources": {"limits": {"cpu": 2, "memory": "64Gi", "nvidia.com/gpu": 1}}}
    assert resources(plan=large) == {"limits": {"cpu": 2, "memory": "64Gi"}}
    assert resources(map=large) == {"limits": {"cpu": 2}}


def test_the_charts_store_settings_come_before_a_teams_own_secret():
    settings = SETTINGS.model_copy(update={"has_storage_config_map": True})
    sources = worker(first_pod({}, settings=settings))["envFrom"]
    assert [*map(list, sources)] == [["configMapRef"], ["secretRef"]]
    other = first_pod({"storage": {"secretName": "other"}}, settings=settings)
    assert worker(other)["envFrom"] == [{"secretRef": {"name": "other"}}]


def test_a_job_cannot_leave_the_charts_runtime_class_or_security_context():
    sandbox = {"pod": PodSettings(runtime_class_name="gvisor"), "security_context": {"fsGroup": 7}}
    settings = SETTINGS.model_copy(update=sandbox)
    spec = first_pod({}, settings=settings)["spec"]
    assert (spec["runtimeClassName"], spec["securityContext"]["fsGroup"]) == ("gvisor", 7)
    for pod in ({"runtimeClassName": "runc"}, {"securityContext": {"runAsUser": 1}}):
        assert admit(SPEC | {"pod": pod}, "default", settings).violation


def test_on_autopilot_no_pod_gets_a_node_of_its_own_unless_asked_to():
    evict, settings = "cluster-autoscaler.kubernetes.io/safe-to-evict", {"is_autopilot": True}
    options = {"settings": SETTINGS.model_copy(update=settings), "kind": "map", "backup": True}
    usual = first_pod({}, **options)
    assert evict not in usual["metadata"]["annotations"] and usual["spec"]["affinity"]
    assert not first_pod({"pod": {"annotations": {evict: "false"}}}, **options)["spec"]["affinity"]
