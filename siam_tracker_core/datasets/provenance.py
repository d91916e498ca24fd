"""Which model labelled a clip. `siam-tracker label` records it beside the box file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from siam_tracker_core.common.files import write_atomically
from siam_tracker_core.io.text_files import read_text

PROVENANCE_FILE = "labels.json"


@dataclass(frozen=True)
class LabelProvenance:
    model: str  # the name of the bundle's directory
    files: Mapping[str, str]  # the bundle's file names and their SHA-256, which identify it wherever it is stored


def write_provenance(directory: Path, provenance: LabelProvenance, **details: object) -> None:
    """`details` are further JSON keys, for people to read."""
    record = {"format": 1, "model_labelled": asdict(provenance), **details}
    with write_atomically(directory / PROVENANCE_FILE) as temporary_path:
        temporary_path.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")


def read_provenance(directory: Path) -> LabelProvenance | None:
    """None if the directory's labels do not come from `siam-tracker label`."""
    path = directory / PROVENANCE_FILE
    if not path.is_file():
        return None
    try:
        record = json.loads(read_text(path))
        if "model_labelled" not in record:  # another program's file of the same name
            return None
        return LabelProvenance(str(record["model_labelled"]["model"]), dict(record["model_labelled"]["files"]))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is corrupt: {error}") from None
