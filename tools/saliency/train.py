"""The loss function and the training loop."""

from collections.abc import Iterator

import torch
from torch.nn import functional

from tools.saliency.batches import Batch, sample_batch
from tools.saliency.examples import Examples
from tools.saliency.muon import Muon
from tools.saliency.network import Network

LEARNING_RATE, WEIGHT_DECAY = 0.005, 0.03
WARMUP_STEPS, DECAY_FRACTION = 200, 0.7  # The learning rate decays over this final fraction.
REPORT_INTERVAL = 1000  # steps
SCENE_MASK_WEIGHT = 0.15  # of a scene's empty mask; the scene logit already identifies it
PART_LOSS_WEIGHTS, IMAGE_LOSS_WEIGHTS = torch.tensor([0.3, 0.2]), torch.tensor([0.4, 0.4])


def compute_loss(
    pixel_logits: torch.Tensor, image_logits: torch.Tensor, batch: Batch
) -> torch.Tensor:
    """Return the cross-entropy plus soft IoU loss for the targets of `batch`.

    `pixel_logits` and `image_logits` are the network's outputs. The skin and paint losses are
    weighted by the subject mask.
    """
    cross_entropy = functional.binary_cross_entropy_with_logits
    pixel_losses = cross_entropy(pixel_logits, batch.pixel_targets, reduction="none")
    predicted_masks = pixel_logits[:, 0].sigmoid()
    target_masks = batch.pixel_targets[:, 0]
    has_subject = batch.image_targets[:, 0] <= 0.5
    intersection = (predicted_masks * target_masks).sum((1, 2))
    iou_loss = 1 - (intersection + 4) / (
        (predicted_masks + target_masks).sum((1, 2)) - intersection + 4
    )
    subject_loss = pixel_losses[:, 0].mean((1, 2)) * torch.where(has_subject, 1, SCENE_MASK_WEIGHT)
    part_weights = torch.stack(
        [target_masks * batch.has_natural_skin[:, None, None], target_masks], 1
    )
    part_losses = (pixel_losses[:, 1:] * part_weights).sum((0, 2, 3)) / (
        part_weights.sum((0, 2, 3)) + 1
    )
    image_losses = cross_entropy(image_logits, batch.image_targets, reduction="none").mean(0)
    return (
        (subject_loss + iou_loss * has_subject).mean()
        + part_losses @ PART_LOSS_WEIGHTS
        + image_losses @ IMAGE_LOSS_WEIGHTS
    )


def train_network(network: Network, examples: Examples, step_count: int) -> Iterator[int]:
    """Train `network` on `examples` for `step_count` steps.

    Yield the number of completed steps at each report interval and at the end.
    """
    weight_matrices = [
        parameter
        for parameter in network.parameters()
        if parameter.ndim == 2 and min(parameter.shape) >= 16
    ]
    other_parameters = [
        parameter
        for parameter in network.parameters()
        if not any(parameter is matrix for matrix in weight_matrices)
    ]
    optimizers = (
        Muon(weight_matrices, LEARNING_RATE, WEIGHT_DECAY),
        torch.optim.AdamW(other_parameters, LEARNING_RATE, fused=True),
    )
    for step in range(1, step_count + 1):
        batch = sample_batch(examples)
        network.train().zero_grad()
        compute_loss(*network(batch.images), batch).backward()
        for optimizer in optimizers:
            rate_scale = min(
                step / WARMUP_STEPS, 1, (step_count + 1 - step) / (DECAY_FRACTION * step_count)
            )
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate_scale
            optimizer.step()
        if step % REPORT_INTERVAL == 0 or step == step_count:
            network.eval()
            yield step
