"""Hugging Face converts only the first 5 GB of a large dataset to Parquet."""

import re
from urllib.parse import unquote

from podreduce.common.urls import hub_path, is_hub
from podreduce.io.formats.faults import BadInput
from podreduce.io.formats.records import Piece, Source

_PARTIAL_FOLDER = re.compile(r"(^|.*?/)partial(-[^/]*)?(?=/)")


def partial_conversions(source: Source, files: list[Piece]) -> list[str]:
    """A note for each partial folder that the input names. One that it only includes is refused."""
    folders = sorted(set(filter(None, (_partial_folder(file.url) for file in files))))
    if folders and not (source.is_list or "partial" in hub_path(source.path).path):
        raise BadInput(
            f"{folders[0]} holds only the first 5 GB of that dataset, which is all that Hugging "
            "Face has converted; read the dataset's own files, without @~parquet, or name that "
            "folder in the path to read just this part"
        )
    return [f"{folder} holds only the first 5 GB of its dataset" for folder in folders]


def _partial_folder(url: str) -> str | None:
    if is_hub(url) and unquote((where := hub_path(url)).revision) == "refs/convert/parquet":
        return (found := _PARTIAL_FOLDER.match(where.path)) and f"{where.root}/{found[0]}"
    return None
