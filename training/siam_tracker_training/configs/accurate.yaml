# The light model with ResNet-50 beside it, on the same data.
extends: light
network: {architecture: accurate, second_opinion: true}
grow_from: light
tracking: {supersampling: 3, identity_above: 0.33, regain_identity_above: 0.65}
steps: 4300
optimiser: {frozen: [backbone]}
