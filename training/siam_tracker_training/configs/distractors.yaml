# Continues a light model on pairs whose search crop is centered on another object of the same clip.
start_from: light
steps: 1000
batch: 48
optimiser: {rate: 4.0e-4, warm_until: 0.05, hold_until: 0.2, frozen: [backbone.early.0, backbone.early.2]}
data:
  cache: ${data.root}/cache
  augment:
    absent: 0.18
    distractor: 0.2
    paste: 0.65
    load: 0.15
    clutter: 0.5
    occlusion: 0.18
    blend: 0.7
    drift: 0.2
    calm: 0.3
    warp: 0.65
    scale: 0.17
  sources:
    davis: {format: masks, path: "${data.root}/davis", weight: 20, paste: 0.4}
    jhmdb: {format: clips, path: "${data.root}/jhmdb", weight: 12}
    mot15: {format: mot, path: "${data.root}/mot15", weight: 16, max_gap: 60}
    duts: {format: masks, path: "${data.root}/duts", weight: 30}
    coco: {format: yolo, path: "${data.root}/coco", weight: 9}
    lfw: {format: lfw, path: "${data.root}/lfw", weight: 4}
    market: {format: market1501, path: "${data.root}/market", weight: 7}
    eth80: {format: eth80, path: "${data.root}/eth80", weight: 2, max_gap: 6}
