"""The journal: a record of a slow function's calls, so that no call is paid for twice.

While a function is slow, its attempt notes the pairs, emits and counts of each call (`journal.py`).
A later attempt replays the calls that it finds (`replay.py`), and makes only the others. Nothing
after the function can tell the difference, so the output is the same.

An entry is found by the function's fingerprint and a digest of its arguments. Each entry is
replayed once, so two equal records are still two calls. A call that changes the job's own variables
is never noted, since replaying it would not change them (`state.py`).

The task only appends entries to a local file. Its supervisor stores them (`outbox.py`), and so can
still do that after the task has crashed, has hung in compiled code or has been told to stop.
"""
