import shutil
import tarfile

import pytest


@pytest.fixture(scope="session")
def published(shared, tmp_path_factory):
    """Ground truth of OTB100 and VOT2018, and other trackers' published results on them."""
    directory = tmp_path_factory.mktemp("published")
    for archive in (shared / "published").glob("*.tar.xz"):
        shutil.unpack_archive(archive, directory, **({"filter": "data"} if hasattr(tarfile, "data_filter") else {}))
    return directory
