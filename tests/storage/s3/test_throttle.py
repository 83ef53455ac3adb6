import threading
from contextlib import ExitStack

from podreduce.storage import Router
from podreduce.storage.s3.throttle import Throttle
from tests.support.loopback import Answer, serving
from tests.support.waiting import wait_for


def test_a_refusal_halves_the_requests_under_way_and_answers_bring_them_back():
    throttle, passed = Throttle(), threading.Event()

    def request():
        with throttle.turn():
            passed.set()

    with ExitStack() as turns:
        for _ in range(8):
            turns.enter_context(throttle.turn())
        throttle.note_answer(503)
        assert throttle.limit == 4
        threading.Thread(target=request).start()
        wait_for(lambda: throttle._changed._waiters, "the request to wait")
        assert not passed.is_set()
    assert passed.wait(60)
    for _ in range(200):
        throttle.note_answer(200)
    assert throttle.limit > 8


def test_one_calls_503_slows_all_of_a_tasks_calls():
    answers = iter([Answer(503), Answer(200, b"x", {"ETag": '"1"'})])
    with serving(lambda request: next(answers)) as url:
        keys = {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b"}
        store = Router({"AWS_ENDPOINT_URL": url, **keys})
        assert store.get("s3://bucket/key") == b"x"
    assert store._s3[False]._client.transport._throttle.limit < 2
