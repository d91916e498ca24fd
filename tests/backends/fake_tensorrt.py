"""`tensorrt` and `tensorrt_rtx` over the CUDA fake. Engines compute with ONNX Runtime, rounding as FP16 does.

The public names here are all that the backend can reach; test_binding_names.py checks each against the real bindings.
"""

import enum
import functools
import json
import math
import weakref
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

import numpy as np
import onnx
from fp16_emulation import create_rounding_session

from .fake_cuda import ApiMisuse, require

MAX_OPSET = 20  # of TensorRT 10.3
SCRATCH_BYTES = 4096
ENUMS = {
    "NetworkDefinitionCreationFlag": ["STRONGLY_TYPED"],
    "MemoryPoolType": ["WORKSPACE"],
    "BuilderFlag": ["TF32"],
    "ExecutionContextAllocationStrategy": ["USER_MANAGED"],
    "ComputeCapability": ["CURRENT", "SM86"],
    "CudaGraphStrategy": ["WHOLE_GRAPH_CAPTURE"],
    "DynamicShapesKernelSpecializationStrategy": ["EAGER"],
}
RTX_ONLY = {
    *("ComputeCapability", "CudaGraphStrategy", "DynamicShapesKernelSpecializationStrategy"),
    *("IRuntimeConfig", "IRuntimeCache", "num_compute_capabilities", "set_compute_capability", "create_runtime_config"),
}


def create_fake_module(cuda, rtx=False):
    """A module. Its `state` lets a test count what happened and make calls fail, by their names in `state.failing`."""
    trt = ModuleType("tensorrt_rtx" if rtx else "tensorrt")
    trt.__spec__, trt.__version__ = ModuleSpec(trt.__name__, None), "1.7.1.116" if rtx else "10.3.0"
    trt.state = SimpleNamespace(
        cuda=cuda, rtx=rtx, failing=set(), builds=0, compilations=0, outputs_nan=False, skew_px=0
    )
    for name, members in ENUMS.items():
        if rtx or name not in RTX_ONLY:
            setattr(trt, name, enum.IntEnum(name, members))
    trt.Logger = type("Logger", (Logger,), {"_trt": trt})
    trt.Builder, trt.OnnxParser, trt.Runtime, trt.nptype = Builder, OnnxParser, Runtime, lambda dtype: dtype.type
    return trt


class StrictObject:
    """Like a pybind11 class, it has no attributes but the declared ones."""

    def __init__(self, maker):
        self._trt = maker._trt
        self._state = maker._trt.state

    def __getattribute__(self, name):
        if name in RTX_ONLY and not self._state.rtx:
            raise ApiMisuse(f"only TensorRT-RTX has {name}")
        return object.__getattribute__(self, name)

    def __setattr__(self, name, value):
        require(name.startswith("_") or hasattr(self, name), f"{type(self).__name__} has no attribute {name}")
        object.__setattr__(self, name, value)

    def _describe_machine(self):
        return [self._trt.__name__, self._trt.__version__, self._state.cuda.gpu_name]


class Logger:
    WARNING = object()

    def __init__(self, severity):
        require(severity is self.WARNING, "not a severity")


class ITensor:
    name = shape = None

    def __init__(self, value):
        self.name = value.name
        self.shape = tuple(side.dim_value or -1 for side in value.type.tensor_type.shape.dim)


class INetworkDefinition(StrictObject):
    @property
    def num_inputs(self):
        return len(self._model.graph.input)

    def get_input(self, index):
        return ITensor(self._model.graph.input[index])


class OnnxParser(StrictObject):
    def __init__(self, network, logger):
        super().__init__(logger)
        self._network, self._errors = network, []

    @property
    def num_errors(self):
        return len(self._errors)

    def get_error(self, index):
        return self._errors[index]

    def parse(self, content) -> bool:
        self._network._model = onnx.load_from_string(content)
        self._errors = (
            ["no importer for node 3"] if "parse" in self._state.failing else find_parser_errors(self._network._model)
        )
        return not self._errors


def find_parser_errors(model):
    """What the parser of TensorRT 10.3 would reject in a graph, and that of TensorRT-RTX might not."""
    onnx.checker.check_model(model, full_check=True)  # operands of mixed types
    graph = onnx.shape_inference.infer_shapes(model).graph
    constants = {each.name for each in graph.initializer}
    found = [f"opset {each.version}" for each in model.opset_import if not each.domain and each.version > MAX_OPSET]
    found += [
        f"{each.name} is uint8"
        for each in graph.value_info
        if each.type.tensor_type.elem_type == onnx.TensorProto.UINT8
    ]
    uint8_inputs = {each.name for each in graph.input if each.type.tensor_type.elem_type == onnx.TensorProto.UINT8}
    for node in graph.node:
        if node.op_type != "Cast" and uint8_inputs.intersection(node.input):
            found.append(f"{node.op_type} reads uint8")
        if node.domain:
            found.append(f"{node.op_type} is not a standard operator")
        if node.op_type in ("Conv", "ReduceL2", "ReduceSum", "Unsqueeze") and not constants.issuperset(node.input[1:]):
            found.append(f"{node.op_type} needs constant filters or axes")
    return found


class IOptimizationProfile(StrictObject):
    def set_shape(self, name, min_shape, opt_shape, max_shape):
        require(min_shape == opt_shape == max_shape, "this fake takes only profiles of one shape")
        self._shapes[name] = min_shape


class IBuilderConfig(StrictObject):
    num_compute_capabilities = 0
    _workspace_bytes, _profiles = math.inf, ()

    def set_memory_pool_limit(self, pool, size_bytes):
        require(pool is self._trt.MemoryPoolType.WORKSPACE and isinstance(size_bytes, int), "not a pool and a size")
        self._workspace_bytes = size_bytes

    def clear_flag(self, flag):
        require(isinstance(flag, self._trt.BuilderFlag), "not a flag")

    def set_compute_capability(self, capability, index) -> bool:
        return isinstance(capability, self._trt.ComputeCapability) and index < self.num_compute_capabilities

    def add_optimization_profile(self, profile):
        self._profiles = (*self._profiles, profile._shapes)
        return len(self._profiles) - 1


class Builder(StrictObject):
    def create_network(self, flags):
        require(
            flags == 1 << self._trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED, "10.3 would ignore the graph's types"
        )
        return INetworkDefinition(self)

    def create_builder_config(self):
        return IBuilderConfig(self)

    def create_optimization_profile(self):
        profile = IOptimizationProfile(self)
        profile._shapes = {}
        return profile

    def build_serialized_network(self, network, config):
        require(config._workspace_bytes <= 4 << 30, "the builder would take all of a Jetson's memory")
        dynamic = {each.name for each in network._model.graph.input if -1 in ITensor(each).shape}
        if "build_serialized_network" in self._state.failing or any(dynamic - set(each) for each in config._profiles):
            return None
        has_fp16 = any(each.data_type == onnx.TensorProto.FLOAT16 for each in network._model.graph.initializer)
        if has_fp16 and "fp16 build" in self._state.failing:
            return None
        self._state.builds += 1
        header = json.dumps({"machine": self._describe_machine(), "profiles": config._profiles})
        return memoryview(header.encode() + b"\n" + network._model.SerializeToString())


class Runtime(StrictObject):
    def deserialize_cuda_engine(self, plan):
        header, _, graph = plan.partition(b"\n")
        try:
            properties, loaded = json.loads(header), _load_graph(graph)
        except Exception as error:
            raise ApiMisuse("a corrupt plan reached TensorRT, which may crash on one") from error
        if properties["machine"] != self._describe_machine() or "deserialize_cuda_engine" in self._state.failing:
            return None
        engine = ICudaEngine(self)
        engine._profiles, (engine._graph, engine._session) = properties["profiles"], loaded
        engine._tensors = {each.name: each for each in (*engine._graph.input, *engine._graph.output)}
        return engine


@functools.lru_cache(8)
def _load_graph(content):
    model = onnx.load_from_string(content)
    return model.graph, create_rounding_session(model)


class ICudaEngine(StrictObject):
    device_memory_size_v2 = SCRATCH_BYTES

    def get_tensor_shape(self, name):
        return ITensor(self._tensors[name]).shape

    def get_tensor_dtype(self, name):
        return onnx.helper.tensor_dtype_to_np_dtype(self._tensors[name].type.tensor_type.elem_type)

    def create_runtime_config(self):
        return IRuntimeConfig(self)

    def create_execution_context(self, options):
        if "create_execution_context" in self._state.failing:
            return None
        context = IExecutionContext(self)
        context._engine, context._shapes, context._addresses = self, {}, {}
        if isinstance(options, IRuntimeConfig):
            context._options, options = weakref.ref(options), options._allocation
        require(
            options is self._trt.ExecutionContextAllocationStrategy.USER_MANAGED, "each would allocate for all profiles"
        )
        return context


class IRuntimeConfig(StrictObject):
    cuda_graph_strategy = dynamic_shapes_kernel_specialization_strategy = _allocation = _cache = None

    def set_execution_context_allocation_strategy(self, strategy):
        self._allocation = strategy

    def create_runtime_cache(self):
        cache = IRuntimeCache(self)
        cache._kernels = []
        return cache

    def set_runtime_cache(self, cache) -> bool:
        self._cache = weakref.ref(cache)
        return True


class IRuntimeCache(StrictObject):
    def serialize(self):
        return memoryview(json.dumps(self._kernels).encode())

    def deserialize(self, content) -> bool:
        if "deserialize" not in self._state.failing:
            self._kernels = json.loads(content)
        return "deserialize" not in self._state.failing


class IExecutionContext(StrictObject):
    _profile, _scratch, _options, _has_run, _changes = 0, None, None, False, 0

    def set_optimization_profile_async(self, index, stream_handle) -> bool:
        require(not self._shapes, "the profile comes before the shapes")
        self._state.cuda.enqueue(stream_handle, lambda: None)
        self._profile = index
        return index < len(self._engine._profiles)

    def set_device_memory(self, address, size_bytes):
        require(size_bytes >= SCRATCH_BYTES, "too little scratch memory")
        self._scratch = address

    def set_input_shape(self, name, shape) -> bool:
        self._shapes[name], self._has_run, self._changes = shape, False, self._changes + 1
        return list(shape) == self._engine._profiles[self._profile].get(name)

    def get_tensor_shape(self, name):
        require(set(self._shapes) == set(self._engine._profiles[self._profile]), "an input's shape is not set")
        batch = next(iter(self._shapes.values()))[0]
        return tuple(batch if side == -1 else side for side in self._engine.get_tensor_shape(name))

    def set_tensor_address(self, name, address) -> bool:
        require(isinstance(address, int) and address % 256 == 0, "an address is an int, aligned to 256 bytes")
        self._addresses[name] = address
        return name in self._engine._tensors

    def execute_async_v3(self, stream_handle) -> bool:
        cuda = self._state.cuda
        require(isinstance(stream_handle, int), "a stream is passed as an int")
        require(set(self._addresses) == set(self._engine._tensors) and self._scratch, "an address is not set")
        if cuda.is_capturing(stream_handle):
            require(not self._state.rtx, "TensorRT-RTX captures for itself")
            if not self._has_run or "capture" in self._state.failing:
                return not cuda.invalidate_capture()
        if "execute_async_v3" in self._state.failing:
            return False
        if self._state.rtx:
            self._compile()
        self._has_run = True
        # Like a real kernel launch, the work holds addresses and keeps nothing alive.
        cuda.enqueue(
            stream_handle, functools.partial(_run_inference, weakref.ref(self), dict(self._addresses), self._changes)
        )
        return True

    def _compile(self):
        options = self._options()
        require(options and options._cache(), "the runtime configuration or its cache was released")
        require(options.cuda_graph_strategy is self._trt.CudaGraphStrategy.WHOLE_GRAPH_CAPTURE, "no CUDA graph")
        if self._profile not in options._cache()._kernels:
            options._cache()._kernels.append(self._profile)
            self._state.compilations += 1


def _run_inference(context_reference, addresses, changes):
    context = context_reference()
    require(context is not None and context._changes == changes, "the context was released or reshaped under its graph")
    engine, state = context._engine, context._state
    state.cuda.get_device_view(context._scratch, SCRATCH_BYTES)

    def get_tensor(name):
        shape, dtype = context.get_tensor_shape(name), engine.get_tensor_dtype(name)
        return state.cuda.get_device_view(addresses[name], math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    results = engine._session.run(None, {each.name: get_tensor(each.name) for each in engine._graph.input})
    for output, result in zip(engine._graph.output, results, strict=True):
        get_tensor(output.name)[...] = np.nan if state.outputs_nan else result
    if "boxes" in addresses:
        get_tensor("boxes")[1:] += state.skew_px  # a fault that only batches show
