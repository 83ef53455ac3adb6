# CodeError: No module named 'not_installed' (missing_module.py:2…add it to requirements
import not_installed  # noqa: F401
