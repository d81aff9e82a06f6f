"""Draw docs/images/subject.webp: sample images above their subjects and color names.

python -m tools.draw_subject
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from colorcat.analysis.pipeline import find_subject_inside_border
from colorcat.analysis.result import analyze_sample
from colorcat.analysis.segmentation.matte import compute_alpha_matte
from colorcat.imaging.reader import read_sample

ROOT = Path(__file__).parent.parent
IMAGE_NAMES = ("dahlia", "astronaut", "coffee", "pagoda", "autumn-hills")
WIDTH, HEIGHT, SPACING = 270, 200, 10


def main() -> None:
    figure = Image.new(
        "RGB", (len(IMAGE_NAMES) * (WIDTH + SPACING) + SPACING, 2 * HEIGHT + 6 * SPACING), "white"
    )
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    checkerboard = np.uint8(250 - 20 * ((rows // 10 + columns // 10) % 2))
    for index, name in enumerate(IMAGE_NAMES):
        image = Image.open(ROOT / "data" / f"{name}.jpg")
        sample, left = read_sample(image), SPACING + index * (WIDTH + SPACING)
        mask = find_subject_inside_border(sample.pixels).saliency_weights > 0
        foreground = image.convert("RGBA")
        foreground.putalpha(Image.fromarray(compute_alpha_matte(np.asarray(image), mask)))
        foreground = ImageOps.fit(foreground, (WIDTH, HEIGHT), centering=(0.5, 0.2))
        figure.paste(ImageOps.fit(image, (WIDTH, HEIGHT), centering=(0.5, 0.2)), (left, SPACING))
        figure.paste(Image.fromarray(checkerboard), (left, HEIGHT + 2 * SPACING))
        figure.paste(foreground, (left, HEIGHT + 2 * SPACING), foreground)
        names = ", ".join(analyze_sample(sample).color_names)
        ImageDraw.Draw(figure).text((left, 2 * HEIGHT + 3 * SPACING), names, "#222", font_size=18)
    figure.save(ROOT / "docs" / "images" / "subject.webp", quality=85)


if __name__ == "__main__":
    main()
