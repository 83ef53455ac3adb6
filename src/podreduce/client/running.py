"""A local run as the command and `job.run` start it: afresh or resumed, and with what they say."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from podreduce.client.display.plain import PlainDisplay
from podreduce.client.display.terminal import confirm, say
from podreduce.client.local import runner
from podreduce.client.local.runs import RunRecord
from podreduce.client.local.unfinished import run_to_resume, seconds_at_stake
from podreduce.client.resuming import Resuming
from podreduce.client.views import units
from podreduce.client.views.advice import run_address
from podreduce.client.views.history import History
from podreduce.errors import JobError
from podreduce.io.outputs.result import Result
from podreduce.spec.job import JobSpec
from podreduce.spec.paths import resolve
from podreduce.storage import Router

_WORTH_ASKING_SECONDS = 60
_RETRY_TIMEOUT = 10


class LocalRun:
    """One call to run a job here. Making it finds the run to continue, or asks before one is lost.

    `flag` is how its caller spells `--resume`. `address` finds the run in other commands.
    """

    def __init__(
        self, spec: JobSpec, name: str, resuming: Resuming, flag: str, is_trial: bool = False
    ) -> None:
        spec = resuming.applied_to(spec)
        self._name, self._resuming, self._flag, self._is_trial = name, resuming, flag, is_trial
        self._earlier: RunRecord | None = None
        store = Router(retry_timeout=_RETRY_TIMEOUT)
        try:
            self._spec = resolve(spec)
        except JobError:  # the run reports that as its failure
            self._spec = spec
        else:
            if resuming.resume:
                self._earlier = run_to_resume(store, self._spec, say)
            elif not is_trial and _can_ask():
                self._ask_before_losing(seconds_at_stake(store, self._spec))
        self._uid = self._earlier.uid if self._earlier else uuid.uuid4().hex
        self.address = run_address(spec, self._uid)
        self._read_records = partial(History(self._spec.scratch_folder(self._uid)).refresh, store)

    def _ask_before_losing(self, seconds: float) -> None:
        if seconds > _WORTH_ASKING_SECONDS and not confirm(
            f"An unfinished run to this output has saved {units.duration(seconds)} of work, which "
            f"{self._flag} would keep. Throw it away and start afresh?"
        ):
            raise JobError("WrongCall", f"Nothing ran. To keep that work, add {self._flag}.")

    def run(
        self, progress: PlainDisplay, on_log: Callable[[str, str], None], folder: Path | None
    ) -> Result:
        """Raises `JobFailed`, or `JobError` if the unfinished run cannot be resumed."""
        advice = f"run it again with {self._flag}"
        progress.follow_records(self._read_records)
        with advising_on_interrupt(progress, advice):
            if earlier := self._earlier:
                progress.tell(f"Resuming the unfinished run {earlier.name}")
                return runner.resume(
                    earlier,
                    runner.revised_to(earlier, self._spec, self._resuming.keep_finished),
                    on_status=progress.update,
                    on_log=on_log,
                    on_verdict=progress.tell,
                )
            return runner.run(
                self._spec,
                self._name,
                uid=self._uid,
                folder=folder,
                is_trial=self._is_trial,
                on_status=progress.update,
                on_log=on_log,
            )


@contextmanager
def advising_on_interrupt(progress: PlainDisplay, advice: str) -> Iterator[None]:
    """Says how to continue, if the block is interrupted and its run has kept its work."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if progress.status.reason == "Interrupted":
            progress.tell(f"Interrupted. Finished work is kept. To continue, {advice}")
        raise


def _can_ask() -> bool:
    """Whether someone is there to answer. Reading would stop a process in the background."""
    is_main_thread = threading.current_thread() is threading.main_thread()
    if not (is_main_thread and os.isatty(0) and os.isatty(2)):
        return False
    with suppress(OSError):  # it is not the terminal that controls this process
        return os.tcgetpgrp(0) == os.getpgrp()
    return True
