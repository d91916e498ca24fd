# Adapts a bundle to your own clips: siam-tracker train finetune --data CLIPS --out RUN
start_from: light
steps: 300
data:
  # Without it, decoding the same frames again takes half of each step.
  cache: default
  sources:
    own: {format: clips, path: "${data.root}"}
  # Real clips bring their own changes of pose and background.
  augment: {warp: 0.6, clutter: 0.3, blend: 0.5}
optimiser: {rate: 3.0e-4, warm_until: 0.05}
checkpoint_every: 100
