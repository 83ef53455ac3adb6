"""The dashboard, on a real job's pods and records."""

import pytest

from podreduce.dashboard.site import open_site
from tests.cluster.jobs import PATIENCE, word_count
from tests.support.dashboard import log_link, page, serving
from tests.support.waiting import wait_for

pytestmark = pytest.mark.cluster


def test_a_job_is_followed_from_a_live_pod_through_a_retry_to_its_end(cluster):
    failing_once = 'assert ASSIGNMENT["attempt"], "only the first time"'
    job = cluster.submit("dashboard", code=word_count(failing_once), texts=["a b\n"], held="map-0")
    with serving(open_site(None, job.namespace, None)) as url:

        def showing(path, *texts):
            def look():
                html = page(url + path)
                return all(text in html for text in texts) and html

            return wait_for(look, f"the dashboard to show {texts}", PATIENCE)

        overview = f"job?in=cluster&job={job.name}"
        showing("", f">{job.name}</a>")
        showing(overview, "map-0, attempt 0: running")
        job.open_gate("map-0")
        html = showing(overview, "Succeeded", "attempt 1 (retry): succeeded", "Input <small>4 B")
        assert "Traceback" in page(url + log_link(html))
