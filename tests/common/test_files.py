import errno

import pytest

from siam_tracker_core.common.files import write_atomically


def test_a_file_is_replaced(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert path.read_text() == "old"
    assert [each.read_text() for each in tmp_path.iterdir()] == ["new"]


def test_a_directory_is_replaced_whole(tmp_path):
    for name in ("old", "new"):
        with write_atomically(tmp_path / "bundle") as directory:
            directory.mkdir()
            (directory / name).touch()
    assert sorted(each.name for each in tmp_path.rglob("*")) == ["bundle", "new"]


def test_a_failed_write_changes_nothing_and_names_the_file(tmp_path):
    def write_to_a_full_disk():
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("partial")
            raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match=r"No space left on device.*a\.txt"):
        write_to_a_full_disk()
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]
