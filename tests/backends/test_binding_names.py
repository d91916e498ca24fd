"""Checks the backend's TensorRT and CUDA names against NVIDIA's own bindings, each release in its own process."""

import ast
import inspect
import json
import os
import platform
import re
import subprocess
import sys
from itertools import chain, repeat
from pathlib import Path

import pytest

from siam_tracker_core import Model, backends
from siam_tracker_core.backends.availability import NotInstalledError, require_gpu

from . import fake_cuda, fake_tensorrt

BINDINGS_DIRECTORY = Path(sys.prefix) / "nvidia-bindings"
SOURCE = "\n".join(path.read_text() for path in (Path(backends.__file__).parent / "tensorrt").glob("*.py"))

pytestmark = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="the bindings are for Linux on x86-64"
)


def run_script(release, script, request):
    """Runs a script that reads `request` and sets `response`. With no release, on the bindings in this environment."""
    environment = dict(os.environ)
    if release in ("tensorrt-10.3", "cuda-12.6") and sys.version_info >= (3, 13):
        pytest.skip(f"{release} has no bindings for this Python")
    if release:
        assert (BINDINGS_DIRECTORY / release).is_dir(), (
            "run scripts/fetch-tensorrt-bindings.sh in this environment first"
        )
        environment |= {
            "PYTHONPATH": str(BINDINGS_DIRECTORY / release),
            "LD_LIBRARY_PATH": str(BINDINGS_DIRECTORY / release / "lib"),
        }
    program = f"import json, sys\nrequest = json.load(sys.stdin)\n{script}\nprint(json.dumps(response))"
    output = subprocess.check_output(
        [sys.executable, "-c", program], input=json.dumps(request).encode(), env=environment
    )
    return json.loads(output)


def find_names_in_source(module):
    """Also those on paths that no test takes."""
    expressions = (
        ast.unparse(node) for node in ast.walk(ast.parse(SOURCE.replace("from __future__ import annotations", "")))
    )
    return {
        match[1] for expression in expressions if (match := re.fullmatch(rf"(?:\w+\.)*{module}\.([\w.]+)", expression))
    }


def list_fake_members():
    """By dotted name. The backend can't reach an attribute of a TensorRT object that is not among them."""
    members = {f"{name}.{each}": None for name, values in fake_tensorrt.ENUMS.items() for each in values}
    kinds = [*fake_tensorrt.StrictObject.__subclasses__(), fake_tensorrt.Logger, fake_tensorrt.ITensor]
    for kind in kinds:
        members |= {f"{kind.__name__}.{name}": each for name, each in vars(kind).items() if not name.startswith("_")}
    constructed = (
        fake_tensorrt.Builder,
        fake_tensorrt.OnnxParser,
        fake_tensorrt.Runtime,
        fake_tensorrt.Logger,
    )
    return members | {f"{kind.__name__}.__init__": kind.__init__ for kind in constructed}


def accepts_arguments(documentation, method):
    """Whether an overload in a pybind11 docstring takes this method's arguments, and gives a bool where it does."""
    signature = inspect.signature(method)
    for parameters, result in re.findall(r"^(?:\d+\. )?\w+\((self: .*)\) -> (.+)$", documentation, re.MULTILINE):
        max_count = len(re.findall(r"(?:^|, )\w+: ", parameters))
        fits = max_count - parameters.count(" = ") <= len(signature.parameters) <= max_count
        if fits and (result == "bool") == (signature.return_annotation is bool):
            return True
    return False


NAME_LOOKUP_SCRIPT = """
import importlib, operator
trt = importlib.import_module(request["module"])
response = {"version": trt.__version__, "found": {}}
for name in request["names"]:
    try:
        response["found"][name] = operator.attrgetter(name)(trt).__doc__ or ""
    except AttributeError:
        pass
"""


@pytest.mark.parametrize(
    ("release", "module", "version"),
    [
        ("tensorrt-10.3", "tensorrt_bindings", "10.3."),
        ("tensorrt-11.4", "tensorrt_bindings", "11.4."),
        (None, "tensorrt_rtx", "1."),
    ],
)
def test_tensorrt_has_every_name_that_the_backend_uses(release, module, version):
    members = dict.fromkeys(find_names_in_source("trt")) | list_fake_members()
    assert {"nptype", "BuilderFlag.TF32", "IExecutionContext.execute_async_v3"} <= set(members)
    if release:
        members = {name: each for name, each in members.items() if fake_tensorrt.RTX_ONLY.isdisjoint(name.split("."))}
    removed_name = "IExecutionContext.execute_async_v2"  # shows that the lookup can fail
    response = run_script(release, NAME_LOOKUP_SCRIPT, {"module": module, "names": [*members, removed_name]})
    assert response["version"].startswith(version)
    assert {*members, removed_name} - set(response["found"]) == {removed_name}
    methods = {name: each for name, each in members.items() if inspect.isfunction(each)}
    assert [name for name, method in methods.items() if not accepts_arguments(response["found"][name], method)] == []


CALL_REPLAY_SCRIPT = """
import operator
from cuda import bindings
from cuda.bindings import runtime
for name in request["names"]:
    operator.attrgetter(name)(runtime)
def decode_argument(value):
    return getattr(runtime, value[0])(value[1]) if isinstance(value, list) else value
def call(name, arguments):
    try:
        return len(getattr(runtime, name)(*map(decode_argument, arguments))) - 1
    except RuntimeError as error:  # 12.6 raises where later releases return a status
        assert "dlopen" in str(error) or "cuInit" in str(error), error
        return "no driver"
properties = runtime.cudaDeviceProp()
response = {
    "version": bindings.__version__,
    "properties": [type(getattr(properties, name)).__name__ for name in ("name", "major", "minor", "totalGlobalMem")],
    "values": {name: call(name, arguments) for name, arguments in request["calls"]},
}
"""


@pytest.mark.parametrize(("release", "version"), [("cuda-12.6", "12.6."), (None, "13.")])
def test_cuda_takes_every_call_that_the_backend_makes(trt, release, version):
    """Without a driver, the real bindings still check and convert the arguments before they give up."""
    cuda = trt.state.cuda
    cuda.failures["cudaGraphInstantiate"] = chain([cuda.cudaError_t.cudaErrorUnknown], repeat(None)).__next__
    Model(backend="tensorrt")
    calls = dict(cuda.calls)
    names = find_names_in_source("cudart")
    assert set(calls) == {name for name in names if inspect.isfunction(getattr(fake_cuda.FakeCuda, name, None))}
    try:
        require_gpu()
        calls = {}  # a real driver would act on the fake's addresses
    except NotInstalledError:
        pass
    portable = [
        (name, [each if type(each) is int else [type(each).__name__, int(each)] for each in arguments])
        for name, arguments in calls.items()
    ]
    response = run_script(release, CALL_REPLAY_SCRIPT, {"names": sorted(names), "calls": portable})
    assert response["version"].startswith(version)
    assert response["properties"] == ["bytes", "int", "int", "int"]
    for name in calls:
        assert response["values"][name] in (getattr(cuda, name).values, "no driver" if release else None), name
