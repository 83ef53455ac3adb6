"""Which edits change the digest of a function that names models, types and other objects."""

import ast
import os
import subprocess
import sys
from contextlib import contextmanager
from types import ModuleType

import pytest

from podreduce.cache.effects import Effects
from podreduce.cache.values import Digester
from podreduce.job.packaging.loading import MODULE_NAME

FILE = "/the/job.py"
TOP = """
import copyreg, dataclasses, enum, threading, attrs, msgspec, pydantic, typing_extensions
from typing import *
from pydantic import BaseModel, ConfigDict, Field, RootModel, field_validator, model_validator
import podreduce as mr
UNUSED = 1
LIMIT = 3
"""
ROW = """
class Row(BaseModel):
    n: int = 1
"""
MODEL = """
class Color(enum.Enum):
    RED = "red"
class Address(BaseModel):
    city: str
class Base(BaseModel):
    id: int = 0
class X(Base):
    "A person."
    model_config = ConfigDict(extra="forbid")
    name: str = Field("n", description="The name", max_length=9)
    age: Annotated[int, Field(gt=0), pydantic.AfterValidator(lambda age: age + 1)] = 5
    tags: list[str] = Field(default_factory=list)
    home: Address | None = None
    color: Color = Color.RED
    friends: list["X"] = []
    _secret: int = 7
    @field_validator("name", mode="after")
    @classmethod
    def short(cls, name): return name[:LIMIT]
    @model_validator(mode="after")
    def whole(self): return self
    @pydantic.computed_field
    @property
    def double(self) -> int: return self.age * 2
    def greet(self): return "hello"
"""
STRUCT = """
class X(msgspec.Struct, rename="camel", tag="a", forbid_unknown_fields=True, kw_only=True):
    "A row."
    first_name: Annotated[str, msgspec.Meta(max_length=9)] = "n"
    tags: list[int] = msgspec.field(default_factory=lambda: [LIMIT], name="t")
msgspec.json.Decoder(X)
"""
BY_PATH = """
class Model:
    def __init__(self, weight): self.path, self.weight, self.lock = "p", weight, threading.Lock()
    {}
X = Model(111)
"""
WEIGHT, OF_ROW, OF_LIMIT = ("111", "222"), ("int = 1", "int = 2"), ("LIMIT = 3", "LIMIT = 4")

# Each defines `X`, and lists edits that must count.
CASES = {
    "a pydantic model": (
        MODEL,
        *[("    tags:", "    more: int = 0\n    tags:"), ("list[str]", "list[int]")],
        *[("= 5", "= 6"), ("The name", "A name"), ("length=9", "length=8"), ("gt=0", "gt=1")],
        *[("factory=list", "factory=tuple"), ("age + 1", "age + 2"), ("[:LIMIT]", "[LIMIT:]")],
        *[OF_LIMIT, ('"name", mode="after"', '"name", mode="before"'), ('r("name"', 'r("tags"')],
        *[("forbid", "allow"), ("hello", "bye"), ("id: int = 0", "id: int = 1"), ("= 7", "= 8")],
        *[("city: str", "city: int"), ("A person", "A user"), ('"red"', '"blue"'), ("* 2", "* 3")],
        ("    city:", "    'An address.'\n    city:"),
    ),
    "a model's instance": (f"{ROW}X = Row(n=111)", WEIGHT, OF_ROW),
    "a model that is defined later": (f"class X(BaseModel):\n r: Optional['Row']{ROW}", OF_ROW),
    "a root model": (f"{ROW}X = RootModel[list[Row]]", OF_ROW),
    "a generic model": (
        f"{ROW}T = TypeVar('T')\nclass Page(BaseModel, Generic[T]):\n t: list[T]\nX = Page[Row]",
        *[OF_ROW, ("list[T]", "set[T]")],
    ),
    "a created model": ("X = pydantic.create_model('X', n=(int, 111))", WEIGHT),
    "a type adapter": (f"{ROW}X = pydantic.TypeAdapter(list[Row])", OF_ROW, ("list[", "set[")),
    "a validated function": (
        f"{ROW}@pydantic.validate_call(config=ConfigDict(strict=True))\ndef X(r: Row): LIMIT",
        *[OF_ROW, OF_LIMIT, ("True", "False")],
    ),
    "a pydantic dataclass": (
        "@pydantic.dataclasses.dataclass(config=ConfigDict(strict=True))\nclass X:\n 'A row.'\n"
        " n: int = Field(111, gt=0)\n @field_validator('n')\n def f(cls, n): return LIMIT",
        *[WEIGHT, OF_LIMIT, ("True", "False"), ("gt=0", "gt=1"), ("A row", "A line")],
    ),
    "a struct": (
        STRUCT,
        *[("camel", "kebab"), ('"a"', '"b"'), ("fields=True", "fields=False"), OF_LIMIT],
        *[("only=True", "only=False"), ("=9", "=8"), ('"n"', '"m"'), ('"t"', '"u"')],
        ("A row", "A line"),
    ),
    "an attrs class": (
        "@attrs.define\nclass X:\n n: int = attrs.field(default=111, converter=lambda n: LIMIT,"
        " validator=attrs.validators.gt(0))",
        *[WEIGHT, OF_LIMIT, ("gt(0)", "gt(1)")],
    ),
    "a named tuple": ("class X(NamedTuple):\n n: int = 111", WEIGHT, ("n: int", "n: str")),
    "a typed dict": (
        f"class X(TypedDict, total=True):\n n: str\n r: 'Row'{ROW}",
        *[("True", "False"), ("n: str", "n: bytes"), OF_ROW],
    ),
    "a protocol": ("class X(Protocol):\n def f(self): return 111", WEIGHT),
    "a quoted type": (f"@dataclasses.dataclass\nclass X:\n r: list['Row']{ROW}", OF_ROW),
    "a new type": ("X = NewType('X', int)", ("int)", "str)")),
    "a bound": (f"{ROW}X = TypeVar('X', bound=Row)", OF_ROW),
    "a quoted bound": (f"{ROW}X = TypeVar('X', bound='Row')", OF_ROW),
    "constraints": ("X = TypeVar('X', int, str)", ("str)", "bytes)")),
    "an alias": ("X = typing_extensions.TypeAliasType('X', Literal[111])", WEIGHT),
    "__getstate__": (BY_PATH.format("def __getstate__(self): return self.path"), WEIGHT),
    "__reduce__": (BY_PATH.format("def __reduce__(self): return str, (self.path,)"), WEIGHT),
    "a name from __reduce__": (
        BY_PATH.format("def __reduce__(self): return 'X'\n    def f(self): return LIMIT"),
        *[WEIGHT, OF_LIMIT],
    ),
    "slots": (
        BY_PATH.format("__slots__ = 'path', 'weight', 'lock'\n    def __getstate__(self): pass"),
        WEIGHT,
    ),
    "copyreg": (BY_PATH.format("") + "copyreg.pickle(Model, lambda _: (Model, ()))", WEIGHT),
    "an attribute that a base class does not pickle": (
        "import decimal\nclass Rate(decimal.Decimal): pass\nX = Rate(1)\nX.weight = 111",
        WEIGHT,
    ),
    "a concurrent map": (
        "X = mr.concurrent(mr.batched(lambda k, v: LIMIT, 111), 8, per_second=5)",
        *[WEIGHT, OF_LIMIT],
    ),
}
if sys.version_info >= (3, 12):
    CASES |= {
        "a type statement": ("type X = Literal[111] | list[X]", WEIGHT),
        "a type statement in a model": ("type N = Literal[111]\nclass X(BaseModel): n: N", WEIGHT),
        "a type parameter": (f"{ROW}def X[T: Row](t: T): pass", OF_ROW),
    }
OPAQUE = {
    "items that __reduce__ leaves out": (
        "class Table(dict):\n def __reduce__(self): return Table, ()\nX = Table(a=1)"
    ),
    "state that cannot be pickled": BY_PATH.format("def __getstate__(self): pass").replace(
        "111", "(n for n in ())"
    ),
    "an unknown metaclass": "class Meta(type): pass\nclass X(metaclass=Meta): pass",
    "docstrings that pydantic reads from the source": (
        "class X(BaseModel, use_attribute_docstrings=True): pass"
    ),
    "a quoted type outside a definition": f"{ROW}X = list['Row']",
    "a quoted type in an adapter": f"{ROW}X = pydantic.TypeAdapter('Row')",
    "a model that may name a function's variables": (
        "def make(N):\n class Row(BaseModel):\n  n: 'N'\n return Row\nX = make(int)"
    ),
    "a compiled validator": f"{ROW}X = Row.__pydantic_validator__",
}


@contextmanager
def loaded(source):
    module = ModuleType(MODULE_NAME)
    module.__file__ = FILE
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, MODULE_NAME, module)
        exec(compile(source, FILE, "exec"), vars(module))
        yield module


def fingerprint(source):
    with loaded(f"{source}\ndef function(): return X") as module:
        digester = Digester("/the/attempt", FILE.__eq__)
        return digester.fingerprint([digester.of_value("function", module.function)])


def all_fingerprints():
    return {name: fingerprint(TOP + source) for name, (source, *_) in CASES.items()}


@pytest.mark.parametrize("case", CASES)
def test_only_edits_to_the_value_count(case):
    source, *edits = CASES[case]
    source = TOP + source
    before = fingerprint(source)
    assert before and fingerprint(source.replace("UNUSED = 1", "\nUNUSED = 2")) == before
    for old, new in edits:
        assert old in source
        assert fingerprint(source.replace(old, new)) not in (None, before), old


def test_another_process_gets_the_same_digests():
    program = f"import runpy; print(runpy.run_path({__file__!r})['all_fingerprints']())"
    variables = os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert ast.literal_eval(printed) == all_fingerprints()


@pytest.mark.parametrize("case", OPAQUE)
def test_what_no_digest_can_tell_is_opaque(case):
    assert fingerprint(TOP + OPAQUE[case]) is None


def test_the_pace_of_a_concurrent_map_does_not_count():
    source = TOP + CASES["a concurrent map"][0]
    assert fingerprint(source) == fingerprint(source.replace("8, per_second=5", "9, per_second=6"))


@pytest.mark.parametrize("case", ["a pydantic model", "a pydantic dataclass", "an attrs class"])
def test_defining_a_model_has_no_effect_on_other_functions(case):
    source = TOP + CASES[case][0]
    with loaded(source) as module:
        statements = Effects({module: ast.parse(source)}).statements(module)
        assert {type(each) for each in statements} == {ast.Import, ast.ImportFrom}
