# The node on a desktop, with ROS 2 Jazzy. From the repository's root:
#   docker build -f docker/Dockerfile -t siam-tracker .
# For an NVIDIA GPU, add --build-arg EXTRAS=bags,tensorrt (or tensorrt-cu12).
FROM ros:jazzy-ros-base
ARG EXTRAS=bags
SHELL ["/bin/bash", "-c"]

WORKDIR /ws
COPY package.xml src/siam-tracker/
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3-venv \
    && rosdep update --rosdistro jazzy \
    && rosdep install --from-paths src --ignore-src -y \
    && rm -rf /var/lib/apt/lists/*

# The venv sees the system's ROS and OpenCV, which are built for NumPy 1.
COPY . src/siam-tracker
ENV PATH=/opt/venv/bin:$PATH
RUN python3 -m venv --system-site-packages /opt/venv \
    && pip install --no-cache-dir "./src/siam-tracker[$EXTRAS]" "numpy<2" \
    && source /opt/ros/jazzy/setup.bash \
    && python3 -m colcon build

ENTRYPOINT ["/ws/src/siam-tracker/docker/entrypoint.sh"]
CMD ["ros2", "launch", "siam_tracker_ros", "demo.launch.py"]
