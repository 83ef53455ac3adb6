"""Reading the pickled steps and values in the code of a job that an earlier release has stored.

A pickle names each of our classes and functions by its module, and those have moved since.
"""

_MODULES = {
    "podreduce.api": "podreduce.client.api",
    "podreduce.formats": "podreduce.io.formats",
    "podreduce.model": "podreduce.job",
    "podreduce.model.context": "podreduce.job.runtime",
    "podreduce.model.ordered": "podreduce.job.numbering",
    "podreduce.model.sides": "podreduce.job.side_inputs",
    "podreduce.outputs": "podreduce.io.outputs",
    "podreduce.programs": "podreduce.job.packaging",
    "podreduce.programs.cells": "podreduce.job.packaging.notebook_cells",
}
_JOIN_NAMES = {
    "Asking": "JoinKeyMapper",
    "Attaching": "JoinMapper",
    "offering": "RIGHT_WITH_VALUES",
    "replying": "replying",
}


def current_name(module: str, name: str) -> tuple[str, str]:
    if module == "podreduce.model.ordered" and name in _JOIN_NAMES:
        return "podreduce.job.joins", _JOIN_NAMES[name]
    for old in sorted(_MODULES, reverse=True):  # a module comes before its package
        if f"{module}.".startswith(f"{old}."):
            return _MODULES[old] + module.removeprefix(old), name
    return module, name
