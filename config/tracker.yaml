# The node's defaults. Copy this file, and pass the copy as params_file. docs/ros.md describes each parameter.
/**:
  ros__parameters:
    autostart: true
    fast_paths: true
    model: light
    backend: auto
    threads: 1
    max_targets: 32
    history_mb: 256
    answer_early: false
    image_timeout_s: 5.0
    rectified: false
    pose_target: ""
    target_height_m: 0.0
    detection_min_score: 0.5
    detection_classes: ""
    detection_timeout_s: 1.0
    forget_after_frames: 90
    # The tracker's own settings go under `tracking:`, and default to the model's.
    # `ros2 param dump /siam_tracker` prints them.
