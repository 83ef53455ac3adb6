"""The dashboard, open on a job of the development cluster."""

from contextlib import contextmanager

from podreduce.cli.dashboard.site import open_site
from tests.cluster.jobs import PATIENCE
from tests.support.dashboard import fetch, serving
from tests.support.waiting import wait_for


@contextmanager
def watching(job):
    """Gives a function that waits until a page, by default the job's, shows all of some texts."""
    with serving(open_site(None, job.namespace, None)) as url:

        def showing(*texts, path=f"job?in=cluster&job={job.name}"):
            def look():
                html = fetch(url + path).data.decode()
                return all(text in html for text in texts) and html

            return wait_for(look, f"the dashboard to show {texts}", PATIENCE)

        yield showing
