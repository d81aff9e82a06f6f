"""Train the saliency network, and write colorcat/analysis/segmentation/saliency.npz.

    python -m tools.saliency DATA [--steps N]

Training requires torch and transformers, downloads DINOv2 from Hugging Face, and takes about two
hours on one core. It also saves one image with torch's output, which the tests compare with
colorcat's forward pass.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from colorcat.analysis.segmentation.saliency import WEIGHTS_FILE
from tools.saliency import teacher
from tools.saliency.dataset import ImageSet, read_images
from tools.saliency.examples import build_examples
from tools.saliency.network import INPUT_SIZE, Network
from tools.saliency.split import HELD_OUT_COUNT
from tools.saliency.train import train_network

REFERENCE_FILE = Path(__file__).parents[2] / "tests/analysis/segmentation/saliency_reference.npz"


@torch.no_grad()
def compute_held_out_iou(network: Network, images: ImageSet) -> float:
    rgb = functional.interpolate(images.rgb[:HELD_OUT_COUNT] / 255, INPUT_SIZE, mode="bilinear")
    logits, masks = network(rgb)[0][:, :1], images.masks[:HELD_OUT_COUNT, None] > 127
    predicted_masks = functional.interpolate(logits, masks.shape[2:], mode="bilinear") > 0
    return float(
        ((predicted_masks & masks).sum((2, 3)) / (predicted_masks | masks).sum((2, 3))).mean()
    )


@torch.no_grad()
def save_network(network: Network) -> None:
    np.savez(WEIGHTS_FILE, *(layer.astype(np.float16) for layer in network.export_layers()))
    image = np.random.default_rng(0).integers(60, 120, (INPUT_SIZE, INPUT_SIZE, 3), np.uint8)
    image[14:50, 20:44] += np.uint8([130, 60, 20])
    pixel_logits, image_logits = network(torch.from_numpy(image).permute(2, 0, 1)[None] / 255)
    np.savez_compressed(
        REFERENCE_FILE, image=image, pixel_logits=pixel_logits[0], image_logits=image_logits[0]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=50_000)
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_flush_denormal(True)

    images = read_images(options.data)
    features = teacher.extract_features(images.rgb)
    pixel_targets = teacher.predict_targets(
        teacher.train_teacher(images, features), images, features
    )
    examples = build_examples(
        options.data, images, pixel_targets, teacher.predict_scene_probabilities(images, features)
    )
    network = Network()
    for step in train_network(network, examples, options.steps):
        print(f"step {step}: IoU {compute_held_out_iou(network, images):.3f}", flush=True)
    save_network(network)


if __name__ == "__main__":
    main()
