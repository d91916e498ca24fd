# The shipped appearance embedding. docs/model-card.md says which data goes in each directory under data.root.
task: appearance
network: {width_px: 48, height_px: 96, dimension: 128}
grow_from: light
steps: 3500
batch: 18
optimiser: {rate: 3.0e-3, backbone_share: 0.6, warm_until: 0.01, frozen: [backbone.early.0, backbone.early.2]}
data:
  cache: ${data.root}/cache
  augment: {occlusion: 0.25, warp: 1.1}
  sources:
    market: {format: market1501, path: "${data.root}/market", weight: 43}
    mot15: {format: mot, path: "${data.root}/mot15", weight: 8, max_gap: 150}
    davis: {format: masks, path: "${data.root}/davis", weight: 9, paste: 0.5}
    jhmdb: {format: clips, path: "${data.root}/jhmdb", weight: 9}
    duts: {format: masks, path: "${data.root}/duts", weight: 21, paste: 0.7}
    coco: {format: yolo, path: "${data.root}/coco", weight: 4}
    lfw: {format: lfw, path: "${data.root}/lfw", weight: 3}
    eth80: {format: eth80, path: "${data.root}/eth80", weight: 3, max_gap: 20}
