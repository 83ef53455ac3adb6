"""Inputs on web servers."""

from contextlib import nullcontext
from email.utils import formatdate
from itertools import count

import pytest

from podreduce.errors import Changed, JobError
from podreduce.storage import Router
from tests.support import web
from tests.support.files import plan, values
from tests.support.inline import WORD_COUNT, run_inline
from tests.support.loopback import Answer, serving

LINES = [f"line {number}" for number in range(1000)]
BODY = "\n".join(LINES).encode()

LARGE = BODY * 20
OLD = "Mon, 01 Jan 2024 00:00:00 GMT"


def whole(request):
    return Answer(200, BODY, {"ETag": '"1"'})


def ranged(request):
    return web.ranged(request, BODY)


@pytest.mark.parametrize(("answer", "shards"), [(ranged, 9), (whole, 1)])
def test_a_file_is_cut_where_the_server_has_ranges(answer, shards):
    with serving(answer) as url:
        planned = plan(Router(), f"{url}/a.txt", 1000)
        assert len(planned.shards) == shards and values(Router(), planned) == LINES


@pytest.mark.parametrize("answer", [ranged, whole])
def test_a_broken_answer_is_resumed_and_a_busy_server_is_waited_for(answer, waited):
    def flaky(request):
        return next(faults, None) or answer(request)

    cut = Answer(200, BODY, {"ETag": '"1"'}, cut_at=3000)
    faults = iter([Answer(429, headers={"Retry-After": "7"}), cut, Answer(503)])
    with serving(flaky) as url:
        assert Router().get(f"{url}/a.txt") == BODY
    assert 8 < waited.now < 9


@pytest.mark.parametrize("body", [BODY, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("mark", ["ETag", "Last-Modified"])
def test_a_change_that_keeps_the_size_is_noticed(body, mark):
    marks = {mark: OLD}
    with serving(lambda request: web.ranged(request, body, marks)) as url:
        planned = plan(Router(), f"{url}/a.txt")
        body, marks = body[:-1] + b"!", {mark: OLD.replace("2024", "2025")}
        with pytest.raises(JobError, match="changed after the job began"):
            values(Router(), planned)


def test_so_is_one_to_a_file_that_was_written_just_before_the_plan():
    body, marks = LARGE, {"Last-Modified": OLD, "Date": OLD}
    with serving(lambda request: web.ranged(request, body, marks)) as url:
        planned = plan(Router(), f"{url}/a.txt")
        marks["Date"] = formatdate()
        assert len(values(Router(), planned)) == LARGE.count(b"\n") + 1
        body, marks["Last-Modified"] = LARGE[:-1] + b"!", OLD.replace("2024", "2025")
        with pytest.raises(JobError, match="changed after the job began"):
            values(Router(), planned)


MARKS = {
    "always new": lambda n: dict.fromkeys(["Last-Modified", "Date"], formatdate(n // 2 * 60)),
    "an ETag each time": lambda n: {"ETag": f'"{n}"'},
    "mirrors with one time": lambda n: {"ETag": f'"{n // 2}"', "Last-Modified": OLD},
    "mirrors in turn": lambda n: {"ETag": f'"{n // 2 % 2}"'},
}


@pytest.mark.parametrize("body", [BODY, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("marks", MARKS)
def test_new_marks_on_the_same_bytes_are_no_change(body, marks):
    ticks = count(2)
    with serving(lambda request: web.ranged(request, body, MARKS[marks](next(ticks)))) as url:
        planned = plan(Router(), f"{url}/a.txt", len(body) // (1 if "time" in marks else 3))
        assert values(Router(), planned) == body.decode().split("\n")
        body = b"!" + body[1:]
        if marks != "mirrors in turn" or len(body) < len(LARGE):  # or an ETag would lie
            with pytest.raises(JobError, match="changed after the job began"):
                values(Router(), planned)


def test_an_unchanged_time_never_joins_two_versions():
    body, marks = LARGE, {"ETag": '"1"', "Last-Modified": OLD}
    with serving(lambda request: web.ranged(request, body, marks)) as url:
        planned = plan(Router(), f"{url}/a.txt", len(body) // 2)
        body, marks["ETag"] = LARGE[:-1] + b"!", '"2"'
        with pytest.raises(JobError, match="changed after the job began"):
            values(Router(), planned)


def test_an_empty_file_may_refuse_every_range():
    with web.site({"a.txt": BODY, "empty.txt": b""}) as site:
        assert values(Router(), plan(Router(), f"{site.url}/{{a,empty}}.txt")) == LINES


@pytest.mark.parametrize(("status", "error"), [(404, "no input file"), (403, "HTTP status 403")])
def test_a_refusal_is_named(status, error):
    with serving(lambda request: Answer(status)) as url, pytest.raises(JobError, match=error):
        plan(Router(), f"{url}/a.txt")


def test_a_job_sends_no_credentials_there(s3):
    requests = []

    def answer(request):
        requests.append(request)
        moved = Answer(302, headers={"Location": "/a.txt"})
        return moved if request.path == "/moved.txt?k=v" else ranged(request)

    with serving(answer) as url:
        Router().put(f"{s3}/list", f"{url}/a.txt\n{url}/moved.txt?k=v\n".encode())
        job = run_inline(WORD_COUNT, [{"pathsFrom": f"{s3}/list"}], f"{s3}/out")
    assert "line\t2000" in job.lines()
    sent = {name for request in requests for name in request.headers}
    assert sent == {"Host", "Range", "Accept-Encoding", "User-Agent"}


@pytest.mark.parametrize("headers", [{}, {"Last-Modified": "always the same"}])
@pytest.mark.parametrize("later", [b"new first line\n" + BODY, BODY + b"0", BODY[:-2]])
def test_an_export_that_grows_or_shrinks_is_never_cut(headers, later):
    body = BODY
    with serving(lambda request: Answer(200, body, headers, is_chunked=True)) as url:
        planned = plan(Router(), f"{url}/a.txt")
        assert values(Router(), planned) == LINES
        body = later
        with pytest.raises(JobError, match="changed after the job began"):
            values(Router(), planned)


def test_a_file_with_no_version_is_never_pieced_together_from_two():
    def unmarked(request):
        answer = ranged(request)
        del answer.headers["ETag"]
        return answer

    with serving(unmarked) as url:
        assert len(plan(Router(), f"{url}/a.txt", 1000).shards) == 1

    large = BODY * 300
    for second, is_same in ((large, True), (large[::-1], False)):
        answers = iter([Answer(200, large, cut_at=2 << 20), Answer(200, second)])
        outcome = nullcontext() if is_same else pytest.raises(Changed)
        with serving(lambda request, answers=answers: next(answers)) as url, outcome:
            assert Router().get(f"{url}/a.txt") == large


@pytest.mark.parametrize(("name", "format"), [("a.csv", None), ("a.txt", "lines"), ("get", None)])
def test_a_sign_in_page_is_refused(name, format):
    page = Answer(200, b"<html>\n<body>Sign in")
    with serving(lambda request: page) as url, pytest.raises(JobError, match="HTML"):
        values(Router(), plan(Router(), f"{url}/{name}", format=format))
