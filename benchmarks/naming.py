"""Agreement of color names, tones and color search with labeled images.

python -m benchmarks.naming DATA
"""

import io
from pathlib import Path

import fast_colorthief
import numpy as np
from PIL import Image, ImageColor, ImageOps

from benchmarks.harness import print_heading, print_result
from colorcat.analysis.color_naming.classifier import classify_colors, predict_color_names
from colorcat.analysis.pipeline import compute_palette
from colorcat.analysis.result import analyze_sample
from colorcat.analysis.tone import classify_tones
from colorcat.classification.nearest_swatch import score_label_colors
from colorcat.color.basic_terms import rgb_to_lab_bin
from colorcat.enums import Tone
from colorcat.imaging.reader import read_sample
from colorcat.palette import Palette, PaletteBatch
from colorcat.retrieval.color_search import rank_by_color_query
from colorcat.retrieval.columns import derive_columns
from colorcat.retrieval.query_parser import parse_query
from tools.datasets import list_images, parse_data_directory
from tools.fit_naming import LABELED_SETS, build_examples, read_images, train_model
from tools.fit_terms import VOTED_TERMS, load_vote_fractions
from tools.saliency.split import is_held_out

FOLD_COUNT = 4
MIN_RECALLS = {"cars": 82, "web": 82, "garments": 70}
TONING_COLORS = {"sepia": ("#2b1a0a", "#f5e6c8"), "cyanotype": ("#0a2a5e", "#e8f0f8")}


def compute_palettes(sources):
    return [compute_palette(read_sample(source)) for source in sources]


def is_acceptable(prediction, names):
    return prediction in names or (prediction == "teal" and not {"green", "blue"}.isdisjoint(names))


def find_correct_predictions(predictions, images):
    """Return a mask of the `predictions` that are acceptable for their `images`."""
    pairs = zip(predictions, images, strict=True)
    return np.array([is_acceptable(prediction, image.names) for prediction, image in pairs])


def compute_recalls(predictions, images):
    """Return the percentage of acceptable `predictions` for each label of `images`."""
    is_correct = find_correct_predictions(predictions, images)
    labels = np.array([image.names[0] for image in images])
    return {label: 100 * is_correct[labels == label].mean() for label in np.unique(labels)}


def compute_mean_recall(predictions, images):
    return np.mean([*compute_recalls(predictions, images).values()])


def train_fold_models(examples, folds):
    """Return each image's model, trained on the `examples` outside the image's fold in `folds`."""
    models = {
        fold: train_model(examples, folds[examples["image_index"]] != fold) for fold in set(folds)
    }
    return [models[fold] for fold in folds]


def predict_peer_names(paths, votes):
    """Name fast-colorthief's dominant color for each of `paths`, by the survey's `votes`."""
    images = (Image.open(path).convert("RGBA").resize((64, 64)) for path in paths)
    rgb = [fast_colorthief.get_dominant_color(np.array(image), 1) for image in images]
    return np.array(VOTED_TERMS)[votes[rgb_to_lab_bin(rgb)].argmax(axis=1)]


def predict_main_colors(images, models):
    """Return the main color of each of `images`, from the corresponding element of `models`."""
    pairs = zip(images, models, strict=True)
    return np.array([classify_colors(image.colors, model)[0][0] for image, model in pairs])


def report_main_colors(data_directory: Path, images, examples, models, votes) -> None:
    print_heading("Main colors, cross-validated")
    categories = np.array([image.category for image in images])
    is_held_out_image = np.array([is_held_out(image.path) for image in images])
    leave_set_out_models = train_fold_models(
        examples, np.where(np.isin(categories, [*LABELED_SETS]), categories, "other")
    )
    predictions = predict_main_colors(images, models)
    leave_set_out_predictions = predict_main_colors(images, leave_set_out_models)
    for category, directory in LABELED_SETS.items():
        is_in_category = categories == category
        subset, subset_predictions = images[is_in_category], predictions[is_in_category]
        held_out_mask = is_held_out_image[is_in_category]
        peer_names = predict_peer_names(list_images(data_directory / directory), votes)
        peer_recall = compute_mean_recall(peer_names, subset)
        print_result(
            f"{directory}, mean over labels",
            compute_mean_recall(subset_predictions, subset),
            "%",
            minimum=MIN_RECALLS[category],
            detail=f"fast-colorthief's dominant color: {peer_recall:.0f}%",
        )
        recalls = compute_recalls(subset_predictions, subset)
        for label in ("black", "white"):
            print_result(f"{directory}, {label}", recalls[label], "%", minimum=65)
        recall = compute_mean_recall(leave_set_out_predictions[is_in_category], subset)
        print_result(f"{directory}, with that set left out", recall, "%")
        recall = compute_mean_recall(subset_predictions[held_out_mask], subset[held_out_mask])
        print_result(f"{directory}, the quarter new to the network", recall, "%")

    is_correct = find_correct_predictions(predictions, images)
    for category in sorted(set(categories) - set(LABELED_SETS)):
        is_in_category = categories == category
        detail = f"{is_in_category.sum()}, model-labelled"
        print_result(
            category.capitalize(), 100 * is_correct[is_in_category].mean(), "%", detail=detail
        )

    is_warm, is_sunset = np.isin(predictions, ["orange", "red", "pink"]), categories == "sunsets"
    is_held_out_warm = is_warm[is_sunset & is_held_out_image]
    detail = f"{is_held_out_warm.sum()} of the {len(is_held_out_warm)} that are new to the network"
    print_result(
        "Sunsets called orange, red or pink", 100 * is_warm[is_sunset].mean(), "%", detail=detail
    )
    false_positives = [
        image.colors.is_sunset[0] for image in images[~is_sunset & is_held_out_image]
    ]
    print_result("Other images taken for sunsets", 100 * np.mean(false_positives), "%")


def report_flat_colors(votes) -> None:
    rgb = np.random.default_rng(0).integers(0, 256, (5000, 3))
    rgb = np.vstack([rgb, np.arange(256).repeat(3).reshape(-1, 3)])
    rgb = rgb[votes[rgb_to_lab_bin(rgb)].max(axis=1) >= 0.75]
    names = predict_color_names(
        PaletteBatch.from_palettes([Palette.from_colors([color]) for color in rgb])
    )
    expected_terms = votes[rgb_to_lab_bin(rgb)].argmax(axis=1)
    is_correct = [
        is_acceptable(predicted_names[0], [VOTED_TERMS[term]])
        for predicted_names, term in zip(names, expected_terms, strict=True)
    ]
    detail = f"{len(rgb)} colors"
    print_result(
        "Flat colors named as by 75% of voters", 100 * np.mean(is_correct), "%", detail=detail
    )


def report_palette_classification(images, models) -> None:
    print_heading("Finding things by color")
    cars = [pair for pair in zip(images, models, strict=True) if pair[0].category == "cars"]
    labels = sorted({car.names[0] for car, _ in cars})
    # CSS's brown is a red.
    rgb = np.uint8([ImageColor.getrgb(name.replace("brown", "saddlebrown")) for name in labels])
    predictions = [
        labels[score_label_colors(car.palette, rgb, model=model).argmax()] for car, model in cars
    ]
    accuracy = compute_mean_recall(predictions, [car for car, _ in cars])
    detail = "CSS's colors; cross-validated"
    print_result("classify --palette on named/cars", accuracy, "%", minimum=75, detail=detail)


def report_search(data_directory: Path, garments) -> None:
    samples = (read_sample(data_directory / garment.path) for garment in garments)
    columns = derive_columns([analyze_sample(sample) for sample in samples])
    labels, precisions = np.array([garment.names[0] for garment in garments]), {}
    for label in VOTED_TERMS:
        mask = np.ones(len(labels), bool)
        rows, _ = rank_by_color_query(parse_query([label]), columns, mask, 20, subject=True)
        precisions[label] = 100 * np.sum(labels[rows] == label) / 20
    mean_precision = np.mean(list(precisions.values()))
    worst_label = min(precisions, key=precisions.get)
    detail = "garments, two thirds of them used for fitting"
    print_result("search --subject, first 20, mean", mean_precision, "%", minimum=90, detail=detail)
    print_result(
        "search --subject, worst label",
        precisions[worst_label],
        "%",
        minimum=60,
        detail=worst_label,
    )


def report_tones(paths) -> None:
    print_heading("Tones on wang")

    def report_tone_fraction(description, palettes, tone):
        predicted_tones = np.array(list(Tone))[classify_tones(PaletteBatch.from_palettes(palettes))]
        print_result(f"{description} called {tone}", 100 * np.mean(predicted_tones == tone), "%")

    report_tone_fraction("Originals", compute_palettes(paths), Tone.COLOR)
    gray_images = [Image.open(path).convert("L") for path in paths[::5]]
    report_tone_fraction(
        "Gray copies",
        compute_palettes(encode_jpeg(gray_image) for gray_image in gray_images),
        Tone.GRAYSCALE,
    )
    for name, toning_colors in TONING_COLORS.items():
        copies = (
            encode_jpeg(ImageOps.colorize(gray_image, *toning_colors)) for gray_image in gray_images
        )
        report_tone_fraction(f"Copies in {name}", compute_palettes(copies), Tone.TONED)


def encode_jpeg(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.convert("RGB").save(file, "JPEG")
    return file.getvalue()


def main() -> None:
    data_directory = parse_data_directory(__doc__)
    images, votes = np.array(read_images(data_directory)), load_vote_fractions(data_directory)
    examples = build_examples(images)
    models = train_fold_models(
        examples, np.random.default_rng(0).permutation(len(images)) % FOLD_COUNT
    )
    report_main_colors(data_directory, images, examples, models, votes)
    report_flat_colors(votes)
    report_palette_classification(images, models)
    report_search(data_directory, [image for image in images if image.category == "garments"])
    report_tones(list_images(data_directory / "wang"))


if __name__ == "__main__":
    main()
