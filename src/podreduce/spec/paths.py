"""Making a spec's local paths absolute, since tasks run in folders of their own."""

from podreduce.common.urls import absolute, is_remote
from podreduce.spec.data import Input
from podreduce.spec.job import JobSpec, parse_spec


def resolve(spec: JobSpec) -> JobSpec:
    """The spec with absolute paths. `map` and messages still see each input's path as typed."""
    fields = spec.to_fields()
    fields["inputs"] = [_resolved(given).to_fields() for given in spec.inputs]
    fields["output"]["path"] = absolute(spec.output.path)
    for name, named in spec.named_outputs.items():
        fields["namedOutputs"][name]["path"] = absolute(named.path)
    fields["code"]["files"] = [absolute(path) for path in spec.code.files]
    if spec.code.bundle:
        fields["code"]["bundle"] = absolute(spec.code.bundle)
    if spec.cache:
        fields["cache"]["path"] = absolute(spec.cache.path)
    if spec.storage.scratch:
        fields["storage"]["scratch"] = absolute(spec.storage.scratch)
    return parse_spec(fields)


def _resolved(given: Input) -> Input:
    field = "paths_from" if given.paths_from else "path"
    if (path := getattr(given, field)) is None or is_remote(path):
        return given
    return given.model_copy(update={field: absolute(path), "alias": given.alias or path})
