"""A store through which an attempt dies at a chosen call."""

import threading
from functools import partial

from podreduce.spec.protocol import Failure, Reason, Report
from podreduce.storage import Router, Store
from tests.support.inline import Died, run_attempt

_CALLS = ["list", "walk", "stat", "put", "put_durably", "sync", "sync_upload", "delete"]
_CALLS += ["is_pending", "is_completed", "complete", "abort"]


class Death:
    """At the store call numbered `call`, from 1. Nothing that follows takes effect."""

    def __init__(self, call, after_effect):
        self.struck = False
        self._calls_left = call
        self._after_effect = after_effect
        self._lock = threading.RLock()

    def run(self, spec, assignment, uid):
        report = run_attempt(spec, assignment, uid, self.router)
        return Report(failure=Failure(Reason.DISRUPTED, "it died")) if self.struck else report

    def router(self, **settings):
        router = Router(**settings)
        for name in _CALLS:
            setattr(router, name, self._mortal(getattr(router, name)))
        router.put_many = partial(Store.put_many, router)  # so that it can die at each file
        stream, begin_upload = router.stream, router.begin_upload

        def begin(url, stamp):
            upload = begin_upload(url, stamp)
            upload.finish = self._mortal(upload.finish)
            return upload

        read = self._mortal(lambda *arguments, **named: list(stream(*arguments, **named)))
        router.stream = lambda *arguments, **named: (c for c in read(*arguments, **named))
        router.begin_upload = self._mortal(begin)
        return router

    def _mortal(self, call):
        def mortal(*arguments, **named):
            with self._lock:
                self._calls_left -= 1
                if self._calls_left > 0:
                    return call(*arguments, **named)
                if self._calls_left == 0 and self._after_effect:
                    try:
                        call(*arguments, **named)
                    finally:
                        self.struck = True
                self.struck = True
                raise Died

        return mortal
