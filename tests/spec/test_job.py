import pytest

from podreduce.errors import JobError
from podreduce.spec.job import parse_spec
from tests.support.scheduling import spec_with


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"reducer": 2}, "spec.reducer: no such field"),
        ({"reducers": -1}, "spec.reducers: should be greater than or equal to 0"),
        ({"parallelism": 5001}, "spec.parallelism: should be less than or equal to 5000"),
        ({"code": {}}, "spec.code: give exactly one of python, configMap, module"),
        ({"code": {"python": "", "module": "m"}}, "spec.code: give exactly one of"),
        ({"inputs": []}, "spec.inputs: List should have at least 1 item"),
        ({"inputs": [{"text": ""}, {}]}, "spec.inputs[1]: give exactly one of path, text"),
        (
            {"inputs": [{"path": "gs://b/x"}]},
            "'gs://b/x' is neither s3://BUCKET/..., https://..., hf://datasets/... nor",
        ),
        ({"inputs": [{"path": "x", "format": "xml"}]}, "format: should be 'lines', 'whole'"),
        ({"inputs": [{"path": "x", "encoding": "hex"}]}, "Python knows no text encoding 'hex'"),
        ({"inputs": [{"path": "x", "encodingErrors": "skip"}]}, "'skip' is not one of strict"),
        ({"output": {"path": "s3://b/"}}, "name a folder below s3://b/, such as s3://b/results"),
        ({"splitSize": "64MB"}, "spec.splitSize: '64MB' is not a quantity"),
        ({"steps": {"a": {"splitSize": 0}}}, "spec.steps.a: splitSize must be at least 1 byte"),
        ({"steps": {"a": {"splitSize": "1MB"}}}, "spec.steps.a.splitSize: '1MB' is not a quantity"),
        ({"steps": {"a": {"parallelism": 0}}}, "spec.steps.a.parallelism: should be greater"),
        ({"splitSize": 0}, "splitSize must be at least 1 byte"),
        ({"map": {"resources": {"limits": {"memory": "512m"}}}}, "512m is too small"),
        ({"storage": {"scratch": "s3://bucket/out/tmp"}}, "must not be inside the output folder"),
        ({"storage": {"staged": "s3://bucket/in"}}, "below s3://bucket/_podreduce/staged/"),
        ({"storage": {"staged": "s3://bucket/_podreduce/staged/../../in"}}, "must be below"),
        ({"pod": {"hostNetwork": True}}, "spec.pod.hostNetwork: no such field"),
        ({"pod": {"volumes": [{"name": "v", "hostPath": {}}]}}, "volumes[0].hostPath: no such"),
    ],
)
def test_a_wrong_spec_gets_a_message_that_names_the_cause(fields, message):
    with pytest.raises(JobError) as caught:
        spec_with(**fields)
    assert caught.value.reason == "InvalidSpec"
    assert message in caught.value.message


def test_every_wrong_field_is_named_at_once():
    with pytest.raises(JobError, match=r"spec\.code: .*; spec\.inputs: .*; spec\.output: "):
        parse_spec({})


@pytest.mark.parametrize(
    ("fields", "scratch"),
    [
        ({"output": {"path": "s3a://b/x/out//"}}, "s3://b/x/_podreduce/uid"),
        ({"output": {"path": "s3://b/out"}}, "s3://b/_podreduce/uid"),
        ({"output": {"path": "out"}}, "_podreduce/uid"),
        ({"storage": {"scratch": "s3://bucket/out2/"}}, "s3://bucket/out2/uid"),
    ],
)
def test_scratch_is_beside_the_output_unless_named(fields, scratch):
    assert spec_with(**fields).scratch_folder("uid") == scratch


def test_a_spec_survives_its_manifest():
    spec = spec_with(
        inputs=[{"text": ""}],
        max_attempts=2,
        reduce={"resources": {"limits": {"cpu": 0.5, "memory": "1Gi"}}},
        pod={"volumes": [{"name": "v", "emptyDir": {}}]},
        storage={"secretName": ""},
    )
    assert spec.to_fields()["maxAttempts"] == 2
    assert parse_spec(spec.to_fields()) == spec
