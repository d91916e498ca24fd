# The default model's teacher; see slim.yaml. docs/model-card.md says which data goes in each directory under data.root.
network: {architecture: light, template_px: 80, search_px: 128, width: 96, depth: 4}
tracking: {window_influence: 1, change_penalty: 0.5, size_correction: 0.5, first_share: 0.6}
steps: 22500
batch: 48
optimiser: {rate: 2.0e-3, frozen: [backbone.early.0, backbone.early.2]}
data:
  cache: ${data.root}/cache
  augment:
    absent: 0.27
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
    followed: {format: masks, path: "${data.root}/followed", weight: 16, paste: 0.4}
    davis: {format: masks, path: "${data.root}/davis", weight: 11, paste: 0.5}
    jhmdb: {format: masks, path: "${data.root}/jhmdb", weight: 8, paste: 0.3}
    street: {format: masks, path: "${data.root}/street", weight: 3, paste: 0.5}
    mot15: {format: mot, path: "${data.root}/mot15", weight: 3, max_gap: 40}
    duts: {format: masks, path: "${data.root}/duts", weight: 30}
    coco: {format: yolo, path: "${data.root}/coco", weight: 7}
    coco_masks: {format: masks, path: "${data.root}/coco_masks", weight: 4}
    ecssd: {format: masks, path: "${data.root}/ecssd", weight: 2}
    ccp: {format: masks, path: "${data.root}/ccp", weight: 2}
    pets: {format: masks, path: "${data.root}/pets", weight: 1}
    lfw: {format: lfw, path: "${data.root}/lfw", weight: 5}
    market: {format: market1501, path: "${data.root}/market", weight: 3}
    eth80: {format: eth80, path: "${data.root}/eth80", weight: 3, max_gap: 6}
