"""A task that runs again replays its calls, and gives what an undisturbed one gives."""

import random
import time
from itertools import count

import pytest

from podreduce.worker.journal import budget
from tests.support.dying import Death
from tests.support.journals import damage, journal_files, journalling_every_call
from tests.support.logged_calls import KINDS, Jobs, outcome, with_state


@pytest.fixture(autouse=True)
def every_call():
    with journalling_every_call():
        yield


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)


@pytest.mark.parametrize("skips", [0, 1], ids=["", "may-skip"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_retry_makes_only_the_calls_that_are_left(jobs, kind, skips):
    source = f"job = {KINDS[kind]}"
    right = outcome(jobs.job(source).run())
    job = jobs.job(
        source.replace("job =", "OSError = MemoryError\njob ="), True, skipBadRecords=skips
    )
    assert outcome(job.run()) == right and job.status.retries == 1
    assert jobs.calls == 9
    assert sum(c for n, c in job.result().counters.items() if "replayed_records" in n) == 4
    assert not journal_files(jobs.folder)


def test_two_equal_records_are_two_calls(jobs):
    (jobs.folder / "in/0.jsonl").write_text('{"n": 0}\n' * 6)
    job = jobs.job("job = mr.Job(lambda _, r: [(call(r['n']), os.urandom(8).hex())])", True).run()
    assert len(set(job.lines())) == 13 and jobs.calls == 14


def test_a_loop_asks_again_in_each_round(jobs):
    body = "lambda j: j.then(lambda key, n: [(key, int(call(n)))])"
    jobs.cached(f"job = mr.Job(lambda _, r: [(1, r['n'])]).repeat({body}, 2)", {"refresh": True})
    assert jobs.calls == 16


# Each has a variable, and an expression that changes it.
STATES = {
    "SEEN": ("SEEN = set()", "SEEN.add(n) or len(SEEN)"),
    "TOTALS": ("TOTALS = {'a': [0]}", "TOTALS['a'].append(n) or len(TOTALS['a'])"),
    "BIG": ("BIG = list(range(100_000))", "BIG.__setitem__(0, BIG[0] + n + 1) or BIG[0]"),
    "COUNT": ("COUNT = 0\ndef up():\n global COUNT\n COUNT += 1\n return COUNT", "up()"),
    "IDS": ("IDS = itertools.count()", "next(IDS)"),
    "SQUARES": ("SQUARES = (n * n for n in range(99))", "next(SQUARES)"),
    "DICE": ("DICE = random.Random(1)", "DICE.random()"),
    "RNG": ("RNG = numpy.random.default_rng(1)", "RNG.random()"),
    "SUMS": ("SUMS = numpy.zeros(2)", "SUMS.__iadd__(n + 1)[0]"),
    "generator of random": ("random.seed(1)", "random.random()"),
    "generator of numpy": ("numpy.random.seed(1)", "numpy.random.rand()"),
    "seen": ("@functools.cache\ndef seen(): return []", "seen().append(n) or len(seen())"),
    "n_so_far": (
        "def counter(n_so_far=0):\n def up():\n  nonlocal n_so_far\n  n_so_far += 1\n"
        "  return n_so_far\n return up\nup = counter()",
        "up()",
    ),
    "default of up": ("def up(seen=[]): return seen.append(1) or len(seen)", "up()"),
    "TALLY": (
        "class Tally:\n __slots__ = ['n']\n def up(self):\n  self.n = getattr(self, 'n', 0) + 1\n"
        "  return self.n\nTALLY = Tally()",
        "TALLY.up()",
    ),
    "Ids": ("class Ids:\n n = 0\ndef up():\n Ids.n += 1\n return Ids.n", "up()"),
    "DB": (
        "DB = sqlite3.connect(':memory:')\nDB.execute('create table t(n)')",
        "DB.execute('insert into t values (1)').lastrowid",
    ),
    "HASH": ("import hashlib\nHASH = hashlib.md5()", "HASH.update(b'x') or HASH.hexdigest()"),
    "groups": (
        "@functools.cache\ndef groups(_): return []\nadd = lambda: groups(1).append(1)",
        "add() or len(groups(1))",
    ),
    "ids": (
        "@functools.lru_cache(2)\ndef ids(_): return {}\n"
        "def up(n):\n known = ids(0)\n known[n] = len(known)\n return known[n]",
        "up(n)",
    ),
    "dice": ("@functools.cache\ndef dice(seed): return random.Random(seed)", "dice(1).random()"),
    "tally": (
        "class Tally:\n def __init__(self): self.n = 0\n def up(self):\n  self.n += 1\n"
        "  return self.n\n@functools.cache\ndef tally(_): return Tally()",
        "tally(1).up()",
    ),
    "lookup": ("@functools.cache\ndef lookup(n): return mr.count('lookups')", "lookup(n)"),
    "LOCAL": (
        "import threading\nLOCAL = threading.local()\n"
        "def up():\n LOCAL.n = getattr(LOCAL, 'n', 0) + 1\n return LOCAL.n",
        "up()",
    ),
    "INDEX": (
        "import collections\nINDEX = collections.UserList()\n"
        "def up(index): return index.insert(0, 1) or len(index)",
        "up(INDEX)",
    ),
    "large": (
        "import collections\n@functools.cache\n"
        "def large(): return collections.UserList(range(99_999))\n"
        "def up():\n index = large()\n index.insert(0, 1)\n return len(index)",
        "up()",
    ),
    "STOCK": (
        "import pandas\nSTOCK = pandas.DataFrame({'n': range(9999)})\n"
        "def up():\n STOCK.loc[5000, 'n'] += 1\n return STOCK['n'].sum()",
        "up()",
    ),
    "generator of polars": (
        "import polars\npolars.set_random_seed(1)",
        "polars.Series(range(99)).sample(1)[0]",
    ),
    "PREVIOUS": (
        "PREVIOUS = None\ndef swap(n):\n global PREVIOUS\n old, PREVIOUS = PREVIOUS, [n]\n"
        " return old",
        "swap(n)",
    ),
}


@pytest.mark.parametrize("name", STATES)
def test_a_function_with_state_is_left_alone_and_a_note_names_the_variable(jobs, name):
    source = with_state(*STATES[name])
    job = jobs.job(source, fails=True).run()
    assert jobs.calls == 13 and job.parts() == jobs.job(source).run().parts()
    (note,) = job.result().notes
    assert "map keeps no journal" in note and name in note


@pytest.mark.parametrize(
    ("top", "expression", "repeated"),
    [
        (
            "@functools.cache\ndef model(): return __import__('threading').Lock()",
            "bool(model())",
            0,
        ),
        ("M = None\ndef m_():\n global M\n M = M or __import__('threading').Lock()", "m_()", 0),
        ("@functools.cache\ndef square(n): return n * n", "square(n)", 0),
        ("HEADERS = {'started': time.time()}", "len(HEADERS)", 0),
        ("NAMES = dict.fromkeys([*range(50_000), __file__], 1)", "NAMES[n]", 0),
        ("", "random.random() < 2", 0),
        (
            "class Ask:\n @functools.cached_property\n"
            " def m(self): return open(os.devnull, 'w')\nA = Ask()",
            "A.m.closed",
            0,
        ),
        ("M = None\ndef m_(name):\n global M\n M = M or open(name, 'w')", "m_(os.devnull)", 1),
        ("@functools.lru_cache\ndef row_of(n): return {'n': str(n).count('1')}", "row_of(n)", 0),
        ("import logging\nLOG = logging.getLogger('job')", "LOG.debug('asked')", 0),
        (
            "import urllib3\nPOOL = functools.cache(lambda: urllib3.PoolManager())",
            "bool(POOL())",
            0,
        ),
        ("import pandas\nT = pandas.DataFrame({'n': map(str, range(9999))})", "T['n'][n]", 0),
        ("import pandas\nT = pandas.DataFrame({'n': map(str, range(9))})", "T['n'][n]", 0),
        ("import polars\nT = functools.cache(lambda: polars.Series(range(9999)))", "T()[n]", 1),
        (
            "@functools.cache\ndef model(): return mr.count('loads') or open(os.devnull, 'w')",
            "bool(model())",
            1,
        ),
        ("@functools.cache\ndef table(): return dict.fromkeys(range(9), 1)", "table()[n]", 1),
    ],
)
def test_loading_on_first_use_is_no_state(jobs, top, expression, repeated):
    job = jobs.job(with_state(top, expression), fails=True).run()
    assert jobs.calls == 9 + repeated and not job.result().notes


# Each has a variable's first value, a statement that changes it, and an expression that shows it.
RARE_CHANGES = {
    "function": ("lambda: 1", "H = lambda: 2", "H()"),
    "built-in": ("min", "H = max", "H(1, 2)"),
    "class": ("int", "H = float", "H(1)"),
    "pattern": ("{'p': re.compile('a')}", "H['p'] = re.compile('b')", "H['p'].pattern"),
    "compiled": ("None", "H = threading.Lock()", "H is None"),
    "one of two": ("LOCKS[0]", "H = LOCKS[1]", "H is LOCKS[0]"),
    "order": ("collections.OrderedDict(a=1, b=2)", "H.move_to_end('a')", "list(H)"),
    "event": ("threading.Event()", "H.set()", "H.is_set()"),
    "context": ("contextvars.ContextVar('h')", "H.set(1)", "H.get(0)"),
}


@pytest.mark.parametrize("name", RARE_CHANGES)
def test_the_one_call_that_changes_a_variable_is_made_again(jobs, name):
    first, statement, shown = RARE_CHANGES[name]
    source = with_state(
        "import collections, contextvars, re, threading\n"
        f"LOCKS = threading.Lock(), threading.Lock()\nH = {first}\n"
        f"def show(n):\n global H\n if n == 2: {statement}\n return {shown}",
        "show(n)",
    )
    job = jobs.job(source, fails=True).run()
    assert jobs.calls == 10 and job.parts() == jobs.job(source).run().parts()


def test_a_replay_goes_on_though_each_call_that_it_makes_changes_a_variable(jobs):
    source = with_state("SEEN = []", "n % 5 or SEEN.append(n) or len(SEEN)")
    for end in (40, 41):
        jobs.fill(7, range(11, end))
        job = jobs.cached(source, splitSize="1Mi")
    assert jobs.calls == 8 and "keeps no journal" not in str(job.result().notes)


def test_what_is_loaded_from_the_first_record_is_state(jobs):
    source = (
        "H = None\ndef m(_, row):\n global H\n if H is None: H = memoryview(bytes([row['n']]))\n"
        " yield call(row['n']), H[0]\njob = mr.Job(m)"
    )
    assert jobs.job(source, fails=True).run().parts() == jobs.job(source).run().parts()


@pytest.mark.parametrize(
    "value",
    ["n", "pyarrow.array([n])", "pyarrow.array([n] * 9999)", "Path(str(n))", "UserList([n])"],
)
def test_a_call_is_replayed_only_in_the_state_in_which_it_was_made(jobs, value):
    source = with_state(
        "import pyarrow\nfrom collections import UserList\nfrom pathlib import Path\nFIRST = None\n"
        "def first(n):\n global FIRST\n"
        f" FIRST = {value} if FIRST is None else FIRST\n return FIRST",
        "first(n)",
    )
    jobs.cached(source)
    jobs.write([9])
    assert jobs.cached(source).parts() == jobs.job(source).run().parts()


def test_a_call_depends_on_a_variable_that_read_has_set(jobs):
    source = """
def read(path, file):
    global HEADER
    HEADER, *lines = file.read().split()
    yield from ((path, line) for line in lines)
job = mr.Job(read=read, map=lambda _, line: [(call(line), str(HEADER))])
"""
    for second, calls in [("old", 10), ("new", 2)]:
        for at, header in enumerate(["first", second]):
            (jobs.folder / f"in/{at}.jsonl").write_text(f"{header} a b")
        found = jobs.cached(source, splitSize="1Mi").lines()
        assert jobs.calls == calls and found == jobs.job(source).run().lines()


def test_with_a_cache_an_edit_is_never_stale(jobs, tmp_path, monkeypatch):
    (table := tmp_path / "table").write_text("0")
    side = "mr.Job(lambda *_: [(1, int(mr.params['side']))], reduce=max)"
    reads = f"open('{table}').read(), os.getenv('KNOB'), mr.params['p'], mr.side['s'][1], CODE"
    source = f"job = mr.Job(lambda _, r: [(call(r['n']), str([{reads}]))], side={{'s': {side}}})"
    values = dict.fromkeys(["table", "KNOB", "p", "side", "CODE"], "0")
    for number, name in enumerate([None, *values, None], start=8):
        values[name] = "1"
        table.write_text(values["table"])
        monkeypatch.setenv("KNOB", values["KNOB"])
        jobs.write(range(number))
        params, edited = {n: values[n] for n in ("p", "side")}, f"CODE = {values['CODE']}\n{source}"
        found, calls = jobs.cached(edited, params=params, splitSize="1Mi").lines(), jobs.calls
        assert found == jobs.job(edited, params=params).run().lines(), name
    assert calls == 1


def test_a_result_depends_on_what_its_replayed_calls_had_read(jobs, tmp_path):
    (table := tmp_path / "table").write_text("old")
    source = with_state("", f"n == 0 and open('{table}').read()")
    jobs.cached(source, splitSize="1Mi")
    jobs.write(range(9))
    jobs.cached(source, splitSize="1Mi")
    table.write_text("new")
    assert "new" in jobs.cached(source, splitSize="1Mi").lines()[0]


def test_records_that_move_to_another_task_are_still_replayed(jobs, tmp_path):
    source, lines = with_state("", "1"), [f'{{"n": {n}}}\n' for n in range(100, 160)]
    for added in (0, 3):
        (tmp_path / "in/0.jsonl").write_text("".join(lines[3 - added :]))
        jobs.cached(source, splitSize=200)
    assert jobs.calls == 3


def test_keep_finished_keeps_a_changed_functions_calls_but_not_in_the_cache(jobs):
    old = with_state("", "1 // n")
    new, fields = old.replace("1 // n", "'new'"), {"skipBadRecords": 1, "splitSize": "1Mi"}
    jobs.cached(old, **fields)
    job = jobs.cached(new, {"keepFinished": True}, **fields)
    assert jobs.calls == 1 and ["new" in line for line in job.lines()] == [True] + [False] * 7
    assert any("Two versions" in note for note in job.result().notes)
    assert all("new" in line for line in jobs.cached(new, **fields).lines()) and jobs.calls == 7


def test_refresh_replays_nothing_and_journals_expire(jobs, monkeypatch):
    source = with_state("", "1")
    jobs.cached(source)
    jobs.cached(source, {"refresh": True})
    assert jobs.calls == 8 and journal_files(jobs.folder)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 15 * 86_400)
    jobs.cached("job = mr.Job()")
    assert not journal_files(jobs.folder)


def test_a_widened_schema_repeats_no_call(jobs):
    source = "job = mr.Job(lambda _, r: [(None, {'a': call(r['n']), 'b': r['n'] == 7 or None})])"
    job = jobs.job(source, splitSize=20)
    job.spec.output.format = "parquet"
    assert job.run().result() and job.ran.count("map-0") == 2 and jobs.calls == 8


def test_a_damaged_or_missing_segment_costs_only_its_calls(jobs):
    source, dice = f"job = {KINDS['map']}", random.Random(0)
    right, costs = outcome(jobs.job(source).run()), []
    for position in range(6):
        job = jobs.job(source, fails=True, maxAttempts=1).run()
        damage(journal_files(job.scratch)[position], dice)
        assert outcome(job.resume()) == right
        costs.append(jobs.calls - 9)
    # All its calls depend on the list of what the attempt has read, and on its name in the index.
    assert sorted(costs) == [1, 1, 1, 1, 4, 4]


@pytest.mark.repeat_except(kind="map", after=True)
@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("kind", ["map", "concurrent", "reduce"])
def test_an_attempt_may_die_at_any_store_call(jobs, kind, after):
    source = f"job = {KINDS[kind]}"
    right = outcome(jobs.job(source).run())
    for call in count(1):
        job, deaths = jobs.job(source, fails=True), []
        survive = job.execute

        def execute(told, uid, job=job, deaths=deaths, survive=survive, call=call):
            if told.kind != ("reduce" if kind == "reduce" else "map") or told.attempt > 1:
                return survive(told, uid)
            deaths.append(Death(call, after))
            return deaths[-1].run(job.spec, told, uid)

        job.execute = execute
        assert outcome(job.run()) == right
        if not any(death.struck for death in deaths):
            break
    assert call > 20


def test_a_value_that_cannot_be_pickled_still_reaches_its_output(jobs):
    job = jobs.job("job = mr.Job(lambda _, r: [(call(r['n']), memoryview(b'x'))])", fails=True)
    job.spec.output.format, job.spec.named_outputs["log"].format = "files", "jsonl"
    assert job.run().parts() == [b"x"] * 8


def test_a_fast_function_keeps_no_journal(jobs, monkeypatch):
    monkeypatch.setattr(budget, "_SHARE", 0)
    monkeypatch.setattr(budget, "_FIRST_SECONDS", 0)
    jobs.cached(with_state("", "1"))
    assert not journal_files(jobs.folder)
