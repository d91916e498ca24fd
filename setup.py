"""All metadata is here, not in pyproject.toml, because colcon on Humble reads it nowhere else."""

from glob import glob

from setuptools import find_packages, setup

NAME = "siam_tracker_ros"
# Not a plain requirement: on a Jetson or a ROS machine it would replace the system's OpenCV and NumPy.
OPENCV = "opencv-python-headless>=4.5"
TENSORRT_SUPPORT = ["filelock>=3.10", "onnx>=1.17", "platformdirs>=2.5"]
TRAINING = [
    OPENCV,
    "accelerate>=1.0",
    "msgspec",
    "omegaconf>=2.3",
    "onnx>=1.17",
    "onnx-ir>=0.1.13",
    "onnxscript>=0.5",
    "pillow",
    "platformdirs>=2.5",
    "pyyaml",
    "safetensors",
    "tensorboard",
    "timm>=1.0.22",
    "torch>=2.9",
]

setup(
    name=NAME,
    version="0.1.0",
    description="Give a robot one box, and it follows that object through its camera stream.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=[*find_packages(include=["siam_tracker_core*", "siam_tracker_ros*"]), *find_packages("training")],
    package_dir={"siam_tracker_training": "training/siam_tracker_training"},
    package_data={
        "siam_tracker_core": ["py.typed", "models/*/*", "evaluation/reporting/*.html"],
        "siam_tracker_training": ["py.typed", "configs/*.yaml"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.launch.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        "av>=14.1",
        "jinja2",
        "matplotlib>=3.5",
        "numpy>=1.21",
        "onnxruntime>=1.17",
        "orjson",
        "rich",
        "tqdm>=4.57",
        "typer>=0.18",  # earlier releases crash with the current Click
    ],
    extras_require={
        "opencv": [OPENCV],
        "bags": ["mcap>=1.2", "rosbags>=0.11", "zstandard"],
        "cuda": ["safetensors", "timm>=1.0.15", "torch>=2.9"],
        # JetPack 6 brings TensorRT and CUDA 12.6, and its OpenCV and cv_bridge are built for NumPy 1.
        "jetson": [*TENSORRT_SUPPORT, "cuda-python>=12.6.2,<12.7", "numpy<2"],
        # JetPack 7 brings TensorRT and CUDA 13 on Ubuntu 24.04, whose OpenCV is built for NumPy 1 too.
        "jetpack7": [*TENSORRT_SUPPORT, "cuda-bindings>=13,<14", "numpy<2"],
        "sam2": [*TRAINING, "huggingface-hub", "transformers>=5.17,<6"],
        "tensorrt": [*TENSORRT_SUPPORT, "cuda-bindings>=13,<14", "tensorrt-cu13"],
        "tensorrt-cu12": [*TENSORRT_SUPPORT, "cuda-bindings>=12.8,<13", "tensorrt-cu12>=10.3"],
        "tensorrt-rtx": [*TENSORRT_SUPPORT, "cuda-bindings>=13,<14", "tensorrt-rtx-cu13>=1.7"],
        "train": TRAINING,
    },
    entry_points={
        "console_scripts": [
            "siam-tracker = siam_tracker_core.cli.main:main",
            "tracker_node = siam_tracker_ros.main:main",
            "demo_camera = siam_tracker_ros.demo_camera:main",
            "pick_target = siam_tracker_ros.pick_target:main",
            "yolo_bridge = siam_tracker_ros.yolo_bridge:main",
            "follower = siam_tracker_ros.examples.follower:main",
            "simulated_robot = siam_tracker_ros.examples.simulated_robot:main",
        ]
    },
    zip_safe=False,
)
