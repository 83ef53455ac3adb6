"""Where a job's code comes from."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from podreduce.spec.base import Model, exactly_one_rule, require_exactly_one, rules
from podreduce.spec.data import Location

_SOURCES = ("python", "configMap", "module", "bundle", "streaming")


class ConfigMapCode(Model):
    """A job's Python file in a ConfigMap."""

    name: str = Field(min_length=1, max_length=253)
    """The ConfigMap's name. Its other keys become files that the job can import."""
    key: str = Field(default="job.py", pattern=r"^[-._a-zA-Z0-9]+$")
    """The key that holds the job's file."""


class Streaming(Model):
    """The commands of a Hadoop Streaming job."""

    mapper: str | None = None
    """A command, split at spaces and run without a shell. Left out: lines pass through."""
    combiner: str | None = None
    """A command that gets sorted map output, zero or more times."""
    reducer: str | None = None
    """A command that gets its partition's lines, sorted by key."""
    options: dict[str, str] = {}
    """Hadoop's `-D` settings."""


class Code(Model):
    """A job's code, from exactly one source, with the packages and files that it needs."""

    model_config = ConfigDict(json_schema_extra=rules(exactly_one_rule(*_SOURCES)))

    python: str | None = Field(default=None, max_length=256 * 1024)
    """The source of a Python file whose variable `job` is the job."""
    config_map: ConfigMapCode | None = None
    """A ConfigMap that holds the job's Python file. It is read once, when the job is planned."""
    module: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_.]+(:[A-Za-z0-9_]+)?$")
    """`package.module:job`, installed in the image or by `requirements`."""
    bundle: Location | None = None
    """A zip of Python files, as `submit` makes. The job is in its `job.py`."""
    streaming: Streaming | None = None
    """Programs in any language, run as Hadoop Streaming runs them."""
    requirements: list[str] = []
    """Lines of a pip requirements file, resolved once per job."""
    files: list[Location] = []
    """Files or folders to put in each task's working folder."""
    until: str | None = Field(default=None, max_length=63)
    """Run only what this step needs, and make its pairs the output. No named output is written."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        require_exactly_one(self, *_SOURCES)
        if self.until is not None and self.streaming:
            raise ValueError("a streaming job has only one step, so it takes no `until`")
        return self
