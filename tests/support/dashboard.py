"""Made-up runs for the dashboard to show, and a dashboard to show them."""

import html
import re
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime

import urllib3

from podreduce.dashboard.pages import Pages
from podreduce.dashboard.server import Server
from podreduce.local.runs import RUN_RECORD, RunRecord
from podreduce.outputs.folder import LOCAL_HISTORY
from podreduce.spec.names import task_name
from podreduce.spec.protocol import Assignment
from podreduce.spec.status import Checkpoint, FailedAttempt, JobStatus, StepShape
from podreduce.store import Router
from podreduce.store.documents import save
from podreduce.workdir.history import AttemptRecord
from podreduce.workdir.layout import Scratch
from podreduce.workdir.tally import counter_name

START = 1_700_000_000
STAGES = {"plan": 0, "map": 1, "seal": 2, "reduce": 3, "commit": 4}


def record(kind, index, started, until, *, attempt=0, node="node1", read=0, wrote=0, **changes):
    """Times count from `START`. `changes` are fields of the record or of its assignment."""
    name = f"{task_name(kind, changes.get('step', 0), index)}-{attempt}"
    own = {key: changes.pop(key) for key in ("uid", "ended", "failure", "values") if key in changes}
    assignment = Assignment(
        name=name,
        job="job",
        job_uid="u",
        scratch="",
        manifests=(),
        **{"kind": kind, "step": 0, "stage": STAGES[kind], "epoch": 0} | changes,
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
        counters={counter_name(assignment, name): count for name, count in amounts.items()},
    )


def status(phase="Succeeded", *, steps=((2, 2),), stage=5, done="", **fields):
    shapes = [StepShape(maps=maps, reducers=reducers) for maps, reducers in steps]
    checkpoint = Checkpoint(version=1, steps=shapes, stage=stage, done=done)
    return JobStatus(phase=phase, checkpoint=checkpoint, **fields)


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
        save(Router(), str(output / LOCAL_HISTORY), run)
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
