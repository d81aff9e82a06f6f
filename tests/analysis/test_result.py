import numpy as np

from colorcat.analysis.result import analyze_sample, analyze_samples
from colorcat.imaging.reader import read_sample


def test_analyze_samples_names_degenerate_images_independently_of_batch(sample_directory):
    shapes = (1, 1), (1, 30_000), (9_000, 2), (8, 8)
    red_images = [np.full((*shape, 3), (210, 20, 30), np.uint8) for shape in shapes]
    invisible_image = np.zeros((160, 160, 4), np.uint8)
    sources = invisible_image, *red_images, invisible_image, sample_directory / "coffee.jpg"
    samples = [read_sample(source) for source in sources]

    analyses = analyze_samples(samples)

    assert [analysis.color_names for analysis in analyses[:-1]] == [(), *[("red",)] * 4, ()]
    assert analyses == [analyze_sample(sample) for sample in samples]
