"""What `resume` and `keep_finished` mean for `run` and `submit`, as flags and from Python."""

from typing import NamedTuple

from podreduce.errors import JobError
from podreduce.spec.job import JobSpec


class Resuming(NamedTuple):
    """Whether a call continues an unfinished job, and whether it keeps what old code has made."""

    resume: bool = False
    keep_finished: bool = False

    def applied_to(self, spec: JobSpec) -> JobSpec:
        """The spec, with `keep_finished` in its cache. Raises `JobError` if nothing can be kept."""
        if not self.keep_finished:
            return spec
        if not (self.resume or spec.cache):
            raise JobError(
                "WrongCall",
                "--keep-finished (keep_finished) keeps the work of an earlier run, so it needs "
                "--resume or --cache.",
            )
        cache = spec.cache and spec.cache.model_copy(update={"keep_finished": True})
        return spec.model_copy(update={"cache": cache})

    def require_name(self, name: object) -> None:
        if self.resume and not name:
            raise JobError("WrongCall", "--resume finds a job by its name, so give --name (name).")
