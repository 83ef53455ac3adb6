"""Cut each user's clicks into sessions, from a CSV of user, time (in seconds) and page.

podreduce run examples/sessions.py -i clicks.csv -o sessions --output-format jsonl
"""

import podreduce as mr

LONGEST_PAUSE = 30 * 60


def click(path, row):
    yield row["user"], (int(row["time"]), row["page"])


def sessions(user, clicks):
    session = None
    for time, page in clicks:
        if session and time - session["end"] > LONGEST_PAUSE:
            yield user, session
            session = None
        session = session or {"start": time, "pages": []}
        session["pages"].append(page)
        session["end"] = time
    yield user, session


job = mr.Job(map=click, reduce=sessions, sort_values_by=lambda click: click[0])
