import time

from podreduce.scheduler import State
from podreduce_operator.cache import PodCache
from tests.support.pods import RUNNING, exited, pod


def test_a_late_event_does_not_take_a_pod_back():
    cache = PodCache(time.time, "default")
    cache.note(pod(RUNNING, version=5))
    assert not cache.note(pod(version=4))
    assert [attempt.state for attempt in cache.attempts()] == [State.RUNNING]


def test_a_success_outlives_a_status_that_has_lost_it():
    cache = PodCache(time.time, "default")
    cache.note(pod(exited(0), version=1))
    cache.note(pod(exited(137, reason="ContainerStatusUnknown"), version=2), deleted=True)
    assert [(a.succeeded, a.leaving) for a in cache.attempts()] == [(True, True)]


def test_a_list_loses_only_pods_that_are_older_than_it():
    cache = PodCache(time.time, "default")
    cache.note(pod(uid="before", version=1))
    cache.note(pod(uid="after", version=9))
    cache.finish_list(set(), version=5)
    assert cache.gone() == ["before"]


def test_a_forgotten_pod_is_not_brought_back_by_late_events():
    cache = PodCache(time.time, "default")
    cache.note(pod(version=1), deleted=True)
    cache.forget(cache.gone())
    cache.note(pod(version=2))
    cache.finish_list(set(), version=5)
    cache.note(pod(version=3))
    assert cache.attempts() == []
