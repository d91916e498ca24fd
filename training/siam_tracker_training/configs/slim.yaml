# Distills a light model into its slim form, which is the shipped one. Set distill_from to that model.
extends: distractors
start_from: null
distill_from: ???
steps: 3000
batch: 32
optimiser: {rate: 8.0e-4, backbone_share: 0.6, weight_decay: 0, warm_until: 0.01, hold_until: 0.1, frozen: [backbone.early.0]}
data:
  augment: {blend: 0.3}
  sources:
    davis: {weight: 17}
    mot15: {weight: 11}
    jhmdb: {weight: 0}
    eth80: {weight: 0}
    labelled: {format: clips, path: "${data.root}/labelled", weight: 10}
