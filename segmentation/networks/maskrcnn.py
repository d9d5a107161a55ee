"""Mask R-CNN (He, Gkioxari, Dollar and Girshick, 2017) on a feature pyramid, from torchvision."""

from typing import Any

import torch
from torch import nn
from torchvision import ops
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.models.detection.roi_heads import paste_masks_in_image

from .defaults import Defaults
from .interface import Levellers, Network, Prediction

_LEVELS = ["4", "8", "16", "32"]  # strides
_ANCHORS = ((10, 16), (24, 36), (54, 80), (120, 190))  # pixels, at each level
_CLASSES = 2  # background and fire
_DOUBTFUL = -2.0  # the logit of the least score that may be flame; calibration decides the rest


class MaskRCNN(Network):
    """`width` is 256 in the paper; the heads and the numbers of proposals scale with it."""

    name = "maskrcnn"
    # A detector must see whole fires in training, so its crop is nearer to its view.
    cpu_defaults = Defaults(widths=(48,), crop=192, batch=8, learning_rate=2e-3)
    gpu_defaults = cpu_defaults.enlarged()
    finds_instances = True
    exports_to_onnx = False

    def __init__(self, encoder: Any, width: int) -> None:
        super().__init__()
        self.encoder, channels = encoder, encoder.out_channels[-len(_LEVELS) :]
        self.levellers = Levellers(channels)
        self.pyramid = ops.FeaturePyramidNetwork(channels, width, norm_layer=nn.BatchNorm2d)
        self.pyramid.out_channels = width
        parts = detection.MaskRCNN(
            self.pyramid,
            rpn_anchor_generator=AnchorGenerator(_ANCHORS, ((0.5, 1, 2),) * len(_LEVELS)),
            rpn_pre_nms_top_n_train=2 * width,
            rpn_pre_nms_top_n_test=2 * width,
            rpn_post_nms_top_n_train=width,
            rpn_post_nms_top_n_test=width,
            box_roi_pool=ops.MultiScaleRoIAlign(_LEVELS, 7, 2),
            box_head=TwoMLPHead(width * 7 * 7, 4 * width),
            box_predictor=FastRCNNPredictor(4 * width, _CLASSES),
            box_batch_size_per_image=width // 2,
            box_detections_per_img=20,
            mask_roi_pool=ops.MultiScaleRoIAlign(_LEVELS, 14, 2),
            mask_head=MaskRCNNHeads(width, (width,) * 4, 1),
            mask_predictor=MaskRCNNPredictor(width, width, _CLASSES),
        )
        self.proposer, self.heads = parts.rpn, parts.roi_heads

    @staticmethod
    def tile_side(view: int) -> int:
        """It keeps only so many detections a picture, so its pieces are its own size."""
        return view

    def compiled_part(self) -> nn.Module:
        """The heads see another number of boxes in every step."""
        return self.encoder

    def forward(self, pixels: torch.Tensor, targets: Any = None) -> tuple[Any, Any]:
        """Each picture's detections, or with `targets` the losses."""
        levelled = self.levellers(self.encoder(pixels))
        pyramid = self.pyramid(dict(zip(_LEVELS, levelled, strict=True)))
        # Sixteen bits cannot hold a box to a pixel.
        with torch.autocast(pixels.device.type, enabled=False):
            features = {name: level.float().contiguous() for name, level in pyramid.items()}
            sizes = [(pixels.shape[2], pixels.shape[3])] * len(pixels)
            proposals, proposer_losses = self.proposer(ImageList(pixels, sizes), features, targets)
            found, head_losses = self.heads(features, proposals, sizes, targets)
        return found, proposer_losses | head_losses

    def losses(self, pixels: torch.Tensor, instances: torch.Tensor) -> dict[str, torch.Tensor]:
        targets = []
        for numbers in instances:
            present = numbers.unique()
            masks = (numbers == present[present > 0, None, None]).to(torch.uint8)
            boxes = ops.masks_to_boxes(masks)
            boxes[:, 2:] += 1  # it names the last pixel, so one pixel would have no area
            labels = torch.ones(len(masks), dtype=torch.long, device=masks.device)
            targets.append({"boxes": boxes, "masks": masks, "labels": labels})
        return dict(self(pixels, targets)[1])

    def predict(self, pixels: torch.Tensor) -> list[Prediction]:
        predictions, size = [], pixels.shape[2:]
        for found in self(pixels)[0]:
            chances = paste_masks_in_image(found["masks"], found["boxes"], size)[:, 0]
            fires, scores = chances.logit(1e-4), found["scores"]
            # A sprawling fire has no one right box, so its score is spread over several. A pixel's
            # outline is their vote, and it scores as all that cover it do together.
            weights = scores[:, None, None] * (chances > 0)
            vote = (weights * chances).sum(0) / weights.sum(0).clamp(min=1e-6)
            together = 1 - (1 - scores[:, None, None] * (chances > 0.5)).prod(0)
            logits = vote.logit(1e-4).minimum(together.logit(1e-4) - _DOUBTFUL)
            predictions.append(Prediction(logits, (fires, scores)))
        return predictions
