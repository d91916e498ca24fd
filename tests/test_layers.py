"""Each part of the core imports only the parts before it in docs/architecture.md."""

import ast
from pathlib import Path

import pytest

import siam_tracker_core

ROOT = Path(siam_tracker_core.__file__).parent
LAYERS = ("common", "imaging", "bundle", "nn", "backends", "inference", "tracking", "spatial", "streaming", "io")
LAYERS += ("datasets", "evaluation", "labeling", "cli")


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_no_later_one(layer):
    paths = [*ROOT.glob(f"{layer}.py"), *ROOT.glob(f"{layer}/**/*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module}
    imported = {module.split(".")[1] for module in modules if module.startswith("siam_tracker_core.")}
    assert paths
    assert imported <= set(LAYERS[: LAYERS.index(layer) + 1])
