"""From torch weights to bundles: ONNX export, pruning, quantization and import."""
