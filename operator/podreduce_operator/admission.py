"""Whether a job may run here: what the CRD's schema cannot check."""

from dataclasses import dataclass

from podreduce.common.messages import shortened
from podreduce.errors import JobError
from podreduce.scheduler.kube.api import Body
from podreduce.spec.job import STAND_IN, JobSpec, parse_spec
from podreduce.spec.pod import PodSettings
from podreduce_operator.settings import ChartSettings

_SANDBOX_ANNOTATIONS = (
    "container.apparmor.security.beta.kubernetes.io/",
    "container.seccomp.security.alpha.kubernetes.io/",
    "seccomp.security.alpha.kubernetes.io/",
)


@dataclass(frozen=True)
class Admission:
    """The result of checking a job: the spec to use, and why the job may not run, if so."""

    spec: JobSpec
    violation: JobError | None = None
    may_clean_up: bool = True


def admit(fields: Body, namespace: str, settings: ChartSettings) -> Admission:
    try:
        spec = parse_spec(fields)
    except JobError as error:
        invalid = JobError(error.reason, shortened(error.message))
        # These fields can be edited into a wrong state mid-job, when there is data to clean up.
        rest = {
            name: value
            for name, value in fields.items()
            if name not in ("plan", "map", "reduce", "steps", "revision")
        }
        if rest != fields:
            others = admit(rest, namespace, settings)
            return Admission(others.spec, invalid, others.may_clean_up)
        # The scheduler needs a spec even to fail a job and let it be deleted. No pod is made of it.
        time_to_live = {"ttlSecondsAfterFinished": fields.get("ttlSecondsAfterFinished")}
        return Admission(parse_spec(STAND_IN | time_to_live), invalid, may_clean_up=False)
    if why := _why_forbidden(spec, namespace, settings):
        forbidden = JobError("Forbidden", shortened(why))
        # Its files may have been uploaded, so it gets a cleanup, with only the chart's settings.
        plain = spec.model_copy(update={"pod": PodSettings()})
        return Admission(_with_defaults(plain, settings), forbidden)
    return Admission(_with_defaults(spec, settings))


def _with_defaults(spec: JobSpec, settings: ChartSettings) -> JobSpec:
    time_to_live, staged = spec.ttl_seconds_after_finished, spec.storage.staged
    # An output that waits to be downloaded would be deleted with its job.
    awaits_download = staged and any(
        each.path.startswith(f"{staged}/") for each in spec.outputs.values()
    )
    if time_to_live is None and not awaits_download:
        time_to_live = settings.ttl_seconds_after_finished
    return spec.model_copy(
        update={"pod": spec.pod.over(settings.pod), "ttl_seconds_after_finished": time_to_live}
    )


def _why_forbidden(spec: JobSpec, namespace: str, settings: ChartSettings) -> str | None:
    account = spec.pod.service_account_name or settings.worker_service_account
    allowed = [settings.worker_service_account, *settings.allowed_service_accounts]
    allowed += filter(None, [settings.pod.service_account_name])
    if (namespace, account) == (settings.namespace, settings.service_account):
        return f"spec.pod.serviceAccountName: {account} is the operator's own, and no job's"
    if account not in allowed:
        return (
            f"spec.pod.serviceAccountName: {account} is not among the accounts that the chart's"
            f" values allow ({', '.join(allowed)})"
        )
    sandbox = settings.pod.runtime_class_name
    if sandbox and spec.pod.runtime_class_name not in (None, sandbox):
        return f"spec.pod.runtimeClassName: the chart's values fix it as {sandbox}"
    for annotation in spec.pod.annotations:
        if annotation.startswith(_SANDBOX_ANNOTATIONS):
            return f"spec.pod.annotations: {annotation} would change the pod's confinement"
    return None
