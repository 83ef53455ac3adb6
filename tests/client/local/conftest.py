import pytest


@pytest.fixture(autouse=True)
def in_a_folder_with_input(tmp_path, monkeypatch):
    (tmp_path / "in.txt").write_text("1\ntwo\n3\n")
    monkeypatch.chdir(tmp_path)
