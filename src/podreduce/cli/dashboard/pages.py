"""Routing the dashboard's requests, and rendering its pages."""

import mimetypes
from collections.abc import Mapping
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any, NamedTuple
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from podreduce.cli.dashboard import charts
from podreduce.cli.dashboard.search import FILTERS, ORDERS, Search
from podreduce.cli.dashboard.site import Address, Site
from podreduce.client.display import wording
from podreduce.client.display.tables import reuse_of
from podreduce.client.views import units
from podreduce.client.views.job import PROBLEMS, JobView
from podreduce.client.views.live import live_progress
from podreduce.client.views.sharing import sharing_lines
from podreduce.client.views.steps import slowest_lines, steps_of
from podreduce.common.messages import printable, without_colours
from podreduce.errors import JobError
from podreduce.spec.limits import REMEMBERED_ROUNDS
from podreduce.spec.metrics import ACTIVITIES
from podreduce.workdir.logs import abridged

_MOST_FAILURES = 5
_MOST_SKIPS = 100
_LOG_BYTES = 200_000

Query = Mapping[str, str]


class Response(NamedTuple):
    """The answer to one HTTP request."""

    body: bytes
    content_type: str = "text/html"
    status: HTTPStatus = HTTPStatus.OK


class Pages:
    """Renders the page for a request's path and query.

    All pages are in one folder of the URL, so links are relative and never hold the token.
    """

    def __init__(self, site: Site) -> None:
        self._site = site
        self._static = {
            f"static/{file.name}": file for file in files(__package__).joinpath("static").iterdir()
        }
        self._templates = Environment(
            loader=PackageLoader(__package__),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=_printable,
        )
        self._templates.globals |= {
            "link_to": _link_to,
            "activities": ACTIVITIES,
            "remembered_rounds": REMEMBERED_ROUNDS,
        }
        self._templates.filters |= {
            "size": units.size,
            "number": units.number,
            "counted": units.counted,
            "reuse": reuse_of,
            "duration": units.duration,
            "moment": units.moment,
            "percent": lambda share: f"{share:.3%}",
        }

    def answer(self, path: str, query: Query) -> Response:
        if file := self._static.get(path):
            return Response(file.read_bytes(), mimetypes.guess_type(path)[0] or "text/plain")
        try:
            return self._page(path, query)
        except PROBLEMS as problem:
            is_missing = isinstance(problem, JobError) and problem.reason == "NotFound"
            status = HTTPStatus.NOT_FOUND if is_missing else HTTPStatus.BAD_GATEWAY
            return self._render("problem", message=str(problem), is_missing=is_missing)._replace(
                status=status
            )

    def _page(self, path: str, query: Query) -> Response:
        sources = self._site.sources
        if not path and not self._site.only:
            listings = {name: source.listing() for name, source in sources.items()}
            return self._render("jobs", sources=sources, listings=listings)

        page = path or "job"
        view = {"job": _overview, "attempts": _attempts, "attempt": _attempt}.get(page)
        address = self._site.only or Address(query.get("in", ""), query.get("job", ""))
        if view is None or address.source not in sources or not address.key:
            raise JobError("NotFound", "There is no such page.")
        source = sources[address.source]
        job = source.job(address.key)
        link = partial(_link_to, *address)
        return self._render(
            page, job=job, address=address, place=source.title, link=link, **view(job, query)
        )

    def _render(self, page: str, **values: Any) -> Response:
        template = self._templates.get_template(f"{page}.html")
        html = template.render(page=page, has_list=not self._site.only, **values)
        return Response(html.encode(errors="replace"))


def _printable(value: object) -> object:
    """Escapes control characters, which browsers draw as boxes. `Markup` is left alone."""
    return printable(without_colours(value)) if type(value) is str else value


def _link_to(source: str, key: str, page: str, /, **query: object) -> str:
    return f"{page}?{urlencode({'in': source, 'job': key, **query}, errors='replace')}"


def _overview(job: JobView, query: Query) -> dict[str, Any]:
    clock = charts.Clock.covering(job.attempts)
    steps, records = (
        steps_of(job),
        (a.record for a in job.attempts if a.record and not a.went_wrong),
    )
    live = live_progress(job.status, records)
    notes = wording.worth_a_line(job.diagnostics.notes, len(steps) > 1)
    return {
        "live": live,
        "live_counters": live.added_to(job.diagnostics.counters),
        "lines": slowest_lines(steps),
        "reuse_notes": [note for note in notes if note.startswith("Reused ")],
        "has_forgotten": job.has_forgotten_rounds,
        "failures": job.failure_groups()[:_MOST_FAILURES],
        "earlier_failures": job.failure_groups(before_resume=True)[:_MOST_FAILURES],
        "failure_count": sum(attempt.went_wrong for attempt in job.attempts),
        "retry_count": sum(attempt.retry for attempt in job.attempts),
        "skipped": job.diagnostics.skipped[:_MOST_SKIPS],
        "backup_count": sum(attempt.backup for attempt in job.attempts),
        "sharing": sharing_lines(job.attempts),
        "clock": clock,
        "graph": charts.graph(steps),
        "timeline": charts.timeline(job.attempts, clock),
        "rates": charts.rates(job, clock),
        "partitions": charts.partitions(job),
    }


def _attempts(job: JobView, query: Query) -> dict[str, Any]:
    search = Search.of(query)
    found = search.among(job)
    return {"search": search, "found": found, "filters": FILTERS, "orders": ORDERS}


def _attempt(job: JobView, query: Query) -> dict[str, Any]:
    attempt = next((each for each in job.attempts if each.uid == query.get("uid")), None)
    if attempt is None:
        raise JobError("NotFound", f"Nothing is recorded of this attempt of {job.name}.")
    try:
        log, log_note = job.read_log(attempt), ""
    except PROBLEMS as problem:
        log, log_note = "", f"Cannot read the log: {problem}"
    if (shown := abridged(log, _LOG_BYTES)) != log:
        log_note = "This is its start and its end; `podreduce logs` prints more."
    return {"attempt": attempt, "log": shown, "log_note": log_note}
