"""A task that runs again for a reason of ours is never a silent cost."""

import pytest

from podreduce.client.display.plain import PlainDisplay, QuietDisplay
from podreduce.spec.status import JobStatus
from podreduce_operator.events import Event, events_between
from tests.support.scheduling import Table


@pytest.mark.parametrize(
    ("task", "reason", "lost", "line"),
    [
        ("map-1", "OutOfMemory", {}, "Runs map-1 again with 1Gi of memory, since 512Mi was"),
        ("seal", "OutputLost", {"lost": "0-1"}, "Runs 2 of 3 map tasks again, since working data"),
        ("commit", "SchemaWidened", {"lost": "1"}, "Runs 1 of 2 reduce tasks again to widen the"),
        ("reduce-0", "OutputLost", {"stage": 1}, "Runs tasks of an earlier stage, and all after"),
    ],
)
def test_the_status_and_an_event_say_why(task, reason, lost, line):
    table = Table.planned((3, 2)).run_until(task)
    before = table.status
    [repeat] = table.fail(f"{task}/0", reason, **lost).status.repeats
    assert repeat.startswith(line)
    assert Event("RunningAgain", repeat) in events_between(before, table.status)


def test_backups_are_named_once():
    table = Table.planned((8, 1)).succeed(*(f"map-{n}/0" for n in range(4)))
    table.succeed("map-4/0", "map-5/0").wake()
    assert table.started == ["map-6/1", "map-7/1"]
    assert table.status.repeats == ["Runs the slowest map tasks again as backups (backupTasks)."]


def test_a_resume_forgets_the_earlier_lines():
    table = Table.planned((1, 1), maxAttempts=1).fail("map-0/0", "OutOfMemory").fail("map-0/1")
    assert table.status.repeats and not table.show(resume_token="again").status.repeats


@pytest.mark.parametrize("display", [PlainDisplay, QuietDisplay])
def test_every_display_tells_it_once_even_if_the_job_has_ended(display, capsys):
    shown = display("job")
    for _ in range(2):
        shown.update(JobStatus(phase="Succeeded", repeats=["Runs it again"]))
    assert capsys.readouterr().err == "Runs it again\n"
