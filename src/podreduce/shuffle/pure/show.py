"""Users' objects in error messages, cut to a readable length."""

import reprlib

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
show = _short.repr
