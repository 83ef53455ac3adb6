"""What a failed or suspended job can be given before it is resumed."""

import hashlib
from typing import Any

from pydantic import Field

from podreduce.spec import limits
from podreduce.spec.base import Model, Size
from podreduce.spec.code import Code
from podreduce.spec.data import Cache, Input, NamedOutput, Output


class Rerun(Model):
    """The fields of a job that is run again. Each replaces the job's own, even if left out."""

    inputs: list[Input] = Field(min_length=1, max_length=limits.MAX_INPUTS)
    """What to read. The files are listed again."""
    output: Output
    """How to write the result. Its path must be the job's."""
    named_outputs: dict[str, NamedOutput] = Field(default={}, max_length=limits.MAX_NAMED_OUTPUTS)
    """The further outputs."""
    cache: Cache | None = None
    """The cache."""
    params: dict[str, str] = {}
    """Strings that tasks find in `mr.params`."""
    reducers: int | None = Field(default=None, ge=0, le=limits.MAX_TASKS)
    """The number of reduce tasks."""
    split_size: Size | None = None
    """Bytes of input per map task."""


class Revision(Model):
    """Fixed code for a failed or suspended job."""

    code: Code
    """The code that replaces the job's. With no `files` and no `rerun`, the side files stay."""
    rerun: Rerun | None = None
    """New `inputs`, `output`, `namedOutputs`, `cache`, `params`, `reducers` and `splitSize`."""
    keep_finished: bool = False
    """Also keep the finished tasks whose code has changed."""
    token: str = Field(default="", max_length=63)
    """Any new value has the same code checked again, as after an edit to its ConfigMap."""

    @property
    def id(self) -> str:
        # A stored verdict must still name its revision after an upgrade.
        unset: dict[str, Any] = {} if self.rerun else {"rerun": True}
        fields = self.model_dump_json(
            exclude=unset | ({} if self.code.until else {"code": {"until"}})
        )
        return hashlib.sha256(fields.encode()).hexdigest()[:16]
