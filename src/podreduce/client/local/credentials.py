"""Signing in to S3 once for a whole local run.

A profile may ask for an MFA code, or start a slow `credential_process`. An attempt has no terminal,
and a run has many. So the master signs in, and keeps the current keys in a file that only this user
can read, and that goes when the run ends.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from podreduce.errors import JobError
from podreduce.spec.job import JobSpec
from podreduce.storage.backoff import RequestFailure

if TYPE_CHECKING:
    from podreduce.storage.s3.credentials import BotocoreProvider


class RunCredentials:
    """The keys of a local run's attempts. `variables` tell an attempt where they are."""

    def __init__(self, spec: JobSpec, folder: Path) -> None:
        self.variables: dict[str, str] = {}
        self._file = folder / "credentials.json"
        self._provider: BotocoreProvider | None = None
        self._written = b""
        if "s3://" in spec.revised().to_json() + spec.scratch_folder(""):
            from podreduce.storage.s3 import credentials

            with suppress(JobError):  # the plan reports a wrong setting
                self._provider = credentials.own_sign_in(os.environ)
            self.variables = {credentials.SHARED_FILE_VARIABLE: str(self._file)}

    def renew(self) -> None:
        """If signing in fails, the attempts that need keys report why. Public buckets need none."""
        if self._provider is None:
            return
        try:
            shared: object = vars(self._provider.retrieve())
        except RequestFailure:
            return  # the service may answer next time
        except JobError as error:
            shared, self._provider = {"error": error.message}, None
        if (data := msgspec.json.encode(shared)) != self._written:
            unfinished = self._file.with_suffix(".new")
            unfinished.touch(0o600)
            unfinished.write_bytes(data)
            unfinished.replace(self._file)
            self._written = data
