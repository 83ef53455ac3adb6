"""DuckDB on two threads: the same answers in SQL, with no Python function."""

import sys
from pathlib import Path

import duckdb

LINES = "read_csv('{0}/*', columns={{line: 'text'}}, auto_detect=false, quote='')"
CLICKS = "read_csv('{0}/*', names=['user', 'time', 'page'], header=false, delim='\t')"
QUERIES = {
    "wordcount": f"select word, count(*) from (select unnest(split(line, ' ')) word from {LINES}) "
    "group by word",
    "sort": f"select line[:10] k, line[11:] from {LINES} order by k",
    "sessions": "select user, count_if(gap is null or gap > 1800) || ' ' || max((time, page))[2] "
    "from (select *, time - lag(time) over (partition by user order by time) gap "
    f"from {CLICKS}) group by user",
}

if __name__ == "__main__":
    workload, source, target = sys.argv[1:]
    Path(target).mkdir()
    database = duckdb.connect(config={"threads": 2, "autoinstall_known_extensions": False})
    query = QUERIES[workload].format(source)
    database.sql(f"copy ({query}) to '{target}/part-0' (format csv, header false, delim '\t')")
