"""Made-up runs for the dashboard to show, and a dashboard to show them."""

import html
import re
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import msgspec
import urllib3

from podreduce.cli.dashboard.pages import Pages
from podreduce.cli.dashboard.server import Server
from podreduce.client.local.runs import RUN_RECORD, RunRecord
from podreduce.io.outputs.folder import HISTORY_NAMES
from podreduce.spec.names import WORK_KINDS, task_name
from podreduce.spec.protocol import CLEANUP_STAGE, FIRST_SHARING_ATTEMPT, Assignment
from podreduce.spec.ranges import IndexSet
from podreduce.spec.status import Checkpoint, FailedAttempt, JobStatus, TaskCount, Work
from podreduce.storage import Router
from podreduce.storage.documents import save
from podreduce.workdir.history import AttemptRecord
from podreduce.workdir.layout import Scratch
from tests.support.scheduling import stages_of_a_line

START = 1_700_000_000
STAGES = {"plan": 0, "map": 1, "seal": 2, "reduce": 5, "commit": 6}


def record(kind, index, started, until, *, attempt=0, node="node1", read=0, wrote=0, **changes):
    """Times count from `START`. `changes` are fields of the record or of its assignment."""
    name = f"{task_name(kind, changes.get('label', ''), index)}-{attempt}"
    own = {
        key: changes.pop(key)
        for key in ("uid", "ended", "failure", "values", "next")
        if key in changes
    }
    assignment = Assignment(
        name=name,
        job="job",
        job_uid="u",
        scratch="",
        **{"kind": kind, "stage": STAGES[kind], "epoch": 0} | changes,
        memory=1,
        parallelism=1,
        skip_bad_records=0,
        stall_seconds=1,
        index=index,
        attempt=attempt,
    )
    amounts = {"input_bytes": read, "output_bytes": wrote}
    return AttemptRecord(
        **{"uid": name, "ended": True} | own,
        assignment=assignment,
        node=node,
        started=START + started,
        updated=START + until,
        records=0,
        log_bytes=0,
        counters={f"{assignment.function}.{name}": count for name, count in amounts.items()},
    )


def sharing_backup(kind, index, started, until, number=0, records=0, **changes):
    """The record of a backup that makes some of its task's calls. They are numbered from 0."""
    changes |= {"attempt": FIRST_SHARING_ATTEMPT + number, "backup": True, "is_sharing": True}
    made = record(kind, index, started, until, **changes)
    return msgspec.structs.replace(made, records=records, counters={}, log_bytes=1)


def status(phase="Succeeded", *, steps=((2, 2),), stage=CLEANUP_STAGE, done="", **fields):
    """Of a job whose steps are (maps, reducers), and are not fused."""
    stages = stages_of_a_line(steps)
    work = [each for each in stages if each.number <= max(1, stage)][-1]
    finished = len(IndexSet.parse(done)) if stage == work.number else work.tasks
    tasks = {
        kind: TaskCount(done=earlier + own * finished, total=total)
        for kind, earlier, later in zip(WORK_KINDS, work.earlier, work.later, strict=True)
        for own in [kind == work.kind]
        if (total := earlier + own * work.tasks + later)
    }
    latest = Work(**msgspec.to_builtins(work))
    checkpoint = Checkpoint(version=2, work=latest, stage=stage, done=done, code="plan")
    return JobStatus(phase=phase, checkpoint=checkpoint, **{"tasks": tasks} | fields)


def choices(steps):
    """The records of the plan and the seals of such a job."""
    return [
        record("seal", 0, 0, 0, stage=each.number - 1, uid=f"chose-{each.number}", next=each)
        for each in stages_of_a_line(steps)
    ]


def moment(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def listed_failure(task, attempt, reason, message="it broke", *, at=0, node="node1"):
    pod = f"{task}-{attempt}"
    return FailedAttempt(
        task=task,
        attempt=attempt,
        reason=reason,
        message=message,
        pod=pod,
        node=node,
        time=moment(at),
    )


def write_history(scratch, records, logs=None):
    store, layout = Router(), Scratch(str(scratch))
    for each in records:
        save(store, layout.attempt_record(each.uid), each)
    for uid, log in (logs or {}).items():
        store.put(layout.log(uid), log.encode())


def write_run(output, job_status, records=(), logs=None, **changes):
    """Leaves what `podreduce run` would."""
    scratch = output.parent / "_podreduce" / f"uid-{output.name}"
    fields = {"name": "wordcount", "uid": scratch.name, "output": str(output)}
    fields |= {"updated": time.time(), "status": job_status.to_fields(), **changes}
    if job_status.phase == "Succeeded":
        run = RunRecord(**fields, scratch=None, attempts=list(records), logs=logs or {})
        save(Router(), str(output / HISTORY_NAMES[0]), run)
    else:
        write_history(scratch, records, logs)
        save(Router(), str(scratch / RUN_RECORD), RunRecord(**fields, scratch=str(scratch)))


@contextmanager
def serving(site):
    """Gives the dashboard's address."""
    with closing(site), Server(Pages(site), 0) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.url
        finally:
            server.shutdown()
            thread.join()


def fetch(url, **headers):
    return urllib3.request("GET", url, headers=headers, retries=False, timeout=30)


def page(url):
    response = fetch(url)
    assert response.status == 200, response.data
    return response.data.decode()


def log_link(overview):
    """Of the latest failure."""
    return html.unescape(re.search(r'href="([^"]+)">Log<', overview)[1])


def texts(browser, selector):
    # In one script, so that a refresh cannot come between finding and reading.
    script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
    return [" ".join(text.split()) for text in browser.execute_script(script, selector)]
