"""SAM 2.1 (Ravi et al., 2024) as a Siamese matcher on square crops, on the modules of `transformers`.

The template is a memory of views. A view holds the encoded crop and mask, and the object pointer in its last rows.
One function both creates a view from a prompt and searches with a memory, so a bundle holds the weights in one graph.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import Sam2VideoConfig, Sam2VideoModel
from transformers.models.sam2_video.modeling_sam2_video import get_1d_sine_pe

FEATURE_STRIDE = 16
MASK_STRIDE = 4
# The ages, in frames, that the temporal encodings give to the first view, the older one and the latest one.
VIEW_AGES = (15, 3, 1)
IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
MASKED_LOGIT = -1000.0  # its exponential is 0, and it is far from FP16's limit


class Segmentation(NamedTuple):
    scores: Tensor  # (N, 1): predicted IoU times the confidence that the target is present; 0 if it is absent
    boxes: Tensor  # (N, 1, 4): corners of the mask, in crop pixels
    masks: Tensor  # (N, side / 4, side / 4) logits
    views: Tensor  # (N, rows, 64)


def build_sam2(config: Mapping[str, Any], weights: bytes, crop_px: int) -> Any:
    """A `Sam2VideoModel` for images of `crop_px`, from the contents of config.json and model.safetensors."""
    arguments = dict(config)
    if theta := arguments.pop("memory_attention_rope_theta", None):  # published configs use this deprecated key
        arguments["rope_parameters"] = {"rope_type": "axial", "rope_theta": theta}
    settings: Any = Sam2VideoConfig.from_dict(arguments, attn_implementation="sdpa")
    settings.image_size = settings.prompt_encoder_config.image_size = crop_px
    settings.memory_attention_rope_feat_sizes = [crop_px // FEATURE_STRIDE] * 2
    settings.vision_config.backbone_feature_sizes = [[crop_px // stride] * 2 for stride in (4, 8, FEATURE_STRIDE)]
    model: Any = Sam2VideoModel(settings)
    try:
        model.load_state_dict(safetensors.torch.load(weights))
    except safetensors.SafetensorError as error:
        raise ValueError(f"its weights are corrupt or truncated ({error})") from None
    except RuntimeError:
        raise ValueError("its weights do not fit its config") from None
    return model.eval().requires_grad_(False)


def compute_memory_shape(sam: Any) -> tuple[int, int, int]:
    """Views, rows in a view, and channels."""
    return len(VIEW_AGES), (sam.config.image_size // FEATURE_STRIDE) ** 2 + sam.hidden_dim // sam.mem_dim, sam.mem_dim


class PatchEncoder(nn.Module):
    """(N, height, width, 3) BGR from 0 to 255, to the input of the image encoder's first block."""

    mean: Tensor
    std: Tensor
    position: Tensor

    def __init__(self, sam: Any, width_px: int, height_px: int) -> None:
        super().__init__()
        backbone = sam.vision_encoder.backbone
        self.patch_embed = backbone.patch_embed
        register_constants(
            self,
            mean=255 * torch.tensor(IMAGENET_MEAN).view(3, 1, 1),
            std=255 * torch.tensor(IMAGENET_STD).view(3, 1, 1),
            position=backbone._get_pos_embed((height_px // MASK_STRIDE, width_px // MASK_STRIDE)),
        )

    def forward(self, crops: Tensor) -> Tensor:
        patches: Tensor = self.patch_embed((crops.float().permute(0, 3, 1, 2).flip(1) - self.mean) / self.std)
        return patches + self.position


class SegmentGraph(nn.Module):
    decoder_position: Tensor
    mask_centers: Tensor
    is_single_mask: Tensor
    is_last_token: Tensor

    def __init__(self, sam: Any) -> None:
        """Takes ownership of `sam`, from `build_sam2`: its memory attention and its IoU head are changed."""
        super().__init__()
        self.sam, self.crop_px = sam, sam.config.image_size
        self.memory_attention = _MemoryAttention(sam)
        self.patch_encoder = PatchEncoder(sam, self.crop_px, self.crop_px)
        # Masks are ranked by logit: IoUs near 0 are equal within rounding, and runtimes would rank them differently.
        sam.mask_decoder.iou_prediction_head.sigmoid_output = False
        mask_px = self.crop_px // MASK_STRIDE
        mask_count = sam.mask_decoder.num_mask_tokens
        token_count = 2 + mask_count + 3  # presence and IoU, the masks, the prompt
        register_constants(
            self,
            decoder_position=sam.get_image_wide_positional_embeddings().flatten(2).transpose(1, 2)[None],
            mask_centers=(torch.arange(mask_px) + 0.5) * MASK_STRIDE,
            is_single_mask=(torch.arange(mask_count) == 0).float(),
            is_last_token=(torch.arange(token_count) == token_count - 1).float(),
        )

    def forward(self, crops: Tensor, prompts: Tensor, templates: Tensor) -> Segmentation:
        """`crops` are (N, side, side, 3) uint8 BGR, and `templates` (N, *memory_shape).

        `prompts` are (N, 4) corners in crop pixels: a box, a point (a box of width 0) or none (a negative width).
        A row with a prompt ignores its template.
        """
        sam = self.sam
        widths = (prompts[:, 2] - prompts[:, 0])[:, None, None]
        has_prompt, has_box = widths >= 0, widths > 0
        stride4, stride8, features = self._encode_image(crops)
        cells = features.flatten(2).transpose(1, 2)
        cells = torch.where(has_prompt, cells + sam.no_memory_embedding, self.memory_attention(cells, templates))
        tokens, cells = self._run_decoder(cells, self._encode_prompts(prompts, has_prompt, has_box), has_box)
        masks, iou, mask_token = self._select_mask(tokens, self._upscale(cells, stride8, stride4), has_box)
        masks = torch.where(has_box, self._limit_to_box(masks, prompts), masks)
        full_masks = functional.interpolate(masks[:, None], scale_factor=MASK_STRIDE, mode="bilinear")
        boxes, is_empty = _compute_mask_corners(full_masks[:, 0])
        presence = torch.tanh(sam.mask_decoder.pred_obj_score_head(tokens[:, 0]).float() / 2).relu()
        scores = torch.where(is_empty, 0.0, iou * torch.where(has_prompt[:, 0], 1.0, presence))
        probabilities = torch.where(has_prompt[..., None], (full_masks > 0).float(), full_masks.sigmoid())
        return Segmentation(scores, boxes[:, None], masks, self._encode_view(features, probabilities, mask_token))

    def _encode_image(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Feature maps at strides 4, 8 and 16."""
        backbone, laterals = self.sam.vision_encoder.backbone, self.sam.vision_encoder.neck.convs
        hidden = self.patch_encoder(crops)
        levels: list[Tensor] = []
        for index, block in enumerate(backbone.blocks):
            hidden = block(hidden)
            if index in backbone.stage_ends:
                levels.append(laterals[-1 - len(levels)](hidden.permute(0, 3, 1, 2)))
        decoder = self.sam.mask_decoder
        features = levels[2] + functional.interpolate(levels[3], scale_factor=2.0)
        return decoder.conv_s0(levels[0]), decoder.conv_s1(levels[1]), features

    def _encode_prompts(self, prompts: Tensor, has_prompt: Tensor, has_box: Tensor) -> Tensor:
        """(N, 3, 256): two corners and padding, a point and padding, or only padding."""
        encoder = self.sam.prompt_encoder
        # SAM counts from pixel centers. Products and a sum, unlike a matrix product, stay in FP32 on a GPU.
        points = (prompts.unflatten(1, (2, 2)) + 0.5) * (2 / self.crop_px) - 1
        angles = (points[..., None] * encoder.shared_embedding.positional_embedding).sum(2) * (2 * torch.pi)
        positions = torch.cat([angles.sin(), angles.cos()], 2)
        _, click, top_left, bottom_right = encoder.point_embed.weight
        padding = encoder.not_a_point_embed.weight
        first = torch.where(has_prompt, positions[:, :1] + torch.where(has_box, top_left, click), padding)
        second = torch.where(has_box, positions[:, 1:] + bottom_right, padding)
        return torch.cat([first, second, padding.expand_as(first)], 1)

    def _run_decoder(self, cells: Tensor, prompt_tokens: Tensor, has_box: Tensor) -> tuple[Tensor, Tensor]:
        """The two-way transformer. Only a box has three prompt tokens, so other rows do not attend to the last."""
        decoder, transformer = self.sam.mask_decoder, self.sam.mask_decoder.transformer
        learned = torch.cat([decoder.obj_score_token.weight, decoder.iou_token.weight, decoder.mask_tokens.weight])
        tokens = initial = torch.cat([learned.expand(cells.shape[0], -1, -1), prompt_tokens], 1)[:, None]
        bias = torch.where(has_box, 0.0, self.is_last_token * MASKED_LOGIT)[:, None]
        cells = (cells + self.sam.prompt_encoder.no_mask_embed.weight)[:, None]
        for layer in transformer.layers:
            queries = tokens if layer.skip_first_layer_pe else tokens + initial
            attended = layer.self_attn(queries, queries, tokens, bias)[0]
            tokens = layer.layer_norm1(attended if layer.skip_first_layer_pe else tokens + attended)
            keys = cells + self.decoder_position
            tokens = layer.layer_norm2(tokens + layer.cross_attn_token_to_image(tokens + initial, keys, cells)[0])
            tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
            cells = layer.layer_norm4(cells + layer.cross_attn_image_to_token(keys, tokens + initial, tokens, bias)[0])
        attended = transformer.final_attn_token_to_image(tokens + initial, cells + self.decoder_position, cells)[0]
        return transformer.layer_norm_final_attn(tokens + attended)[:, 0], cells[:, 0]

    def _upscale(self, cells: Tensor, stride8: Tensor, stride4: Tensor) -> Tensor:
        decoder = self.sam.mask_decoder
        maps = cells.transpose(1, 2).unflatten(2, (self.crop_px // FEATURE_STRIDE, -1))
        maps = functional.gelu(decoder.upscale_layer_norm(decoder.upscale_conv1(maps) + stride8))
        return functional.gelu(decoder.upscale_conv2(maps) + stride4)

    def _select_mask(self, tokens: Tensor, maps: Tensor, has_box: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A mask, its predicted IoU and its token: the best of three, or for a box the single mask if it is stable."""
        decoder = self.sam.mask_decoder
        mask_tokens = tokens[:, 2 : 2 + decoder.num_mask_tokens]
        filters = torch.stack([mlp(mask_tokens[:, i]) for i, mlp in enumerate(decoder.output_hypernetworks_mlps)], 1)
        masks = (filters @ maps.flatten(2)).float()
        iou_logits = decoder.iou_prediction_head(tokens[:, 1]).float()
        best = (iou_logits + self.is_single_mask * MASKED_LOGIT).argmax(1, keepdim=True)
        is_best = (torch.arange(decoder.num_mask_tokens, device=best.device) == best).float()
        delta = decoder.dynamic_multimask_stability_delta
        inner, outer = ((masks[:, 0] > level).float().sum(1, keepdim=True) for level in (delta, -delta))
        is_stable = inner >= outer * decoder.dynamic_multimask_stability_thresh
        selection = torch.where(has_box[:, 0] & is_stable, self.is_single_mask, is_best)
        token_selection = torch.where(has_box[:, 0], self.is_single_mask, is_best)
        return (
            (masks * selection[..., None]).sum(1).unflatten(1, maps.shape[2:]),
            (iou_logits * selection).sum(1, keepdim=True).sigmoid(),
            (mask_tokens * token_selection[..., None]).sum(1),
        )

    def _limit_to_box(self, masks: Tensor, corners: Tensor) -> Tensor:
        """The part of each mask inside its box. Where there is none, the box itself is the mask."""
        insets = torch.minimum(self.mask_centers - corners[:, :2, None], corners[:, 2:, None] - self.mask_centers)
        # The distance inside the box, in pixels, serves as a logit. The margin keeps a cell in the thinnest box.
        box_logits = torch.minimum(insets[:, 0, None, :], insets[:, 1, :, None]) + MASK_STRIDE / 2
        limited = torch.where(box_logits > 0, masks, torch.minimum(masks, box_logits))
        return torch.where(limited.amax((1, 2), keepdim=True) > 1, limited, box_logits)

    def _encode_view(self, features: Tensor, probabilities: Tensor, mask_token: Tensor) -> Tensor:
        sam, encoder = self.sam, self.sam.memory_encoder
        masks = probabilities * sam.config.sigmoid_scale_for_mem_enc + sam.config.sigmoid_bias_for_mem_enc
        fused = encoder.memory_fuser(encoder.feature_projection(features) + encoder.mask_downsampler(masks))
        pointer = sam.object_pointer_proj(mask_token).unflatten(1, (-1, sam.mem_dim))
        return torch.cat([encoder.projection(fused).flatten(2).transpose(1, 2), pointer], 1)


class _MemoryAttention(nn.Module):
    """`Sam2VideoMemoryAttention` for a memory of fixed shape, with the encodings precomputed."""

    query_position: Tensor
    key_position: Tensor
    query_rotation: Tensor
    key_rotation: Tensor

    def __init__(self, sam: Any) -> None:
        super().__init__()
        self.layers, self.layer_norm = sam.memory_attention.layers, sam.memory_attention.layer_norm
        side, pointer_rows = sam.config.image_size // FEATURE_STRIDE, sam.hidden_dim // sam.mem_dim

        def encode_positions(encoding: Any) -> Tensor:
            return torch.as_tensor(encoding(torch.Size((1, 1, side, side)), "cpu", torch.float32)[0].flatten(1).T)

        # The last temporal encoding marks a prompted view; encoding i marks a view that is i + 1 frames old.
        temporal = sam.memory_temporal_positional_encoding[[-1, *(age - 1 for age in VIEW_AGES[1:])], 0]
        ages = torch.tensor(VIEW_AGES) / (sam.config.max_object_pointers_in_encoder - 1)
        age_encoding = get_1d_sine_pe(ages, sam.hidden_dim)  # type: ignore[no-untyped-call]
        pointers = sam.temporal_positional_encoding_projection_layer(age_encoding)
        cell_position = encode_positions(sam.memory_encoder.position_encoding) + temporal
        # RoPE rotates pairs of adjacent channels. With the even channels first, that takes no strided access.
        order = torch.arange(sam.hidden_dim).view(-1, 2).T.flatten()
        for layer in self.layers:
            for attention in (layer.self_attn, layer.cross_attn_image):
                for parameter in (*attention.q_proj.parameters(), *attention.k_proj.parameters()):
                    parameter.copy_(parameter[order])
        cos, sin = sam.memory_attention.rotary_emb(temporal, sam.memory_attention.position_ids)
        cos, sin = cos[0][:, order], torch.cat([-sin[0, :, ::2], sin[0, :, ::2]], 1)
        padding = (0, 0, 0, pointer_rows)  # pointers are not rotated
        register_constants(
            self,
            query_position=0.1 * encode_positions(sam.vision_encoder.neck.position_encoding),
            key_position=torch.cat([cell_position, pointers[:, None].expand(-1, pointer_rows, -1)], 1),
            query_rotation=torch.stack([cos, sin]),
            key_rotation=torch.stack([functional.pad(cos, padding, value=1), functional.pad(sin, padding)]),
        )

    def forward(self, cells: Tensor, templates: Tensor) -> Tensor:
        cells = cells + self.query_position
        memory_keys, memory_values = templates + self.key_position, templates.flatten(1, 2)
        for layer in self.layers:
            attention, normalized = layer.self_attn, layer.layer_norm1(cells)
            queries = _rotate(attention.q_proj(normalized), self.query_rotation)
            keys = _rotate(attention.k_proj(normalized), self.query_rotation)
            cells = cells + attention.o_proj(_attend(queries, keys, attention.v_proj(normalized)))
            attention = layer.cross_attn_image
            queries = _rotate(attention.q_proj(layer.layer_norm2(cells)), self.query_rotation)
            keys = _rotate(attention.k_proj(memory_keys), self.key_rotation).flatten(1, 2)
            # Attention weights sum to 1, so the values can be projected afterwards, at a quarter of the cost.
            cells = cells + attention.o_proj(attention.v_proj(_attend(queries, keys, memory_values)))
            cells = cells + layer.linear2(layer.activation(layer.linear1(layer.layer_norm3(cells))))
        attended: Tensor = self.layer_norm(cells)
        return attended


def register_constants(module: nn.Module, **buffers: Tensor) -> None:
    for name, values in buffers.items():
        module.register_buffer(name, values.clone(memory_format=torch.contiguous_format), persistent=False)


def _rotate(vectors: Tensor, rotation: Tensor) -> Tensor:
    even, odd = vectors.chunk(2, -1)
    return vectors * rotation[0] + torch.cat([odd, even], -1) * rotation[1]


def _attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    return functional.scaled_dot_product_attention(queries[:, None], keys[:, None], values[:, None])[:, 0]


def _compute_mask_corners(masks: Tensor) -> tuple[Tensor, Tensor]:
    """(N, 4) corners of (N, side, side) logits, and (N, 1) whether each is empty. An empty mask gets the whole crop."""
    side = masks.shape[1]
    is_occupied = torch.stack([masks.amax(1), masks.amax(2)], 1) > 0
    indices = torch.arange(side, device=masks.device).float()
    starts = torch.where(is_occupied, indices, side).amin(2)
    ends = torch.where(is_occupied, indices + 1, 0).amax(2)
    is_empty = ends[:, :1] == 0
    return torch.where(is_empty, torch.cat([ends, starts], 1), torch.cat([starts, ends], 1)), is_empty
