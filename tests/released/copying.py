"""A working copy of what a release stored."""

import shutil
from pathlib import Path


def copy_release(commit, folder):
    shutil.copytree(Path(__file__).with_name(f"stored-{commit}"), folder, dirs_exist_ok=True)
    (folder / "scratch").rename(folder / "_podreduce")
    for path in folder.rglob("*.json"):
        path.write_text(path.read_text().replace('"/released', f'"{folder}'))
