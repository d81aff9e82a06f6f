"""BMP decoding."""

import numpy as np
import pytest

from tests.support.image_encoders import encode_bitfield_bmp
from tests.support.scene import ALPHAS, CUTOUT, SCENE, assert_shows_scene

pytestmark = pytest.mark.filterwarnings("error")


def test_decode_bmp_supports_arbitrary_bit_masks():
    assert_shows_scene(encode_bitfield_bmp(SCENE, [(10, 20), (10, 10), (10, 0)]))
    assert_shows_scene(
        encode_bitfield_bmp(SCENE, [(11, 0), (11, 11), (10, 22)], header_size=108, top_down=True)
    )
    assert_shows_scene(encode_bitfield_bmp(SCENE, [(8, 0), (8, 16), (8, 8)]))
    assert_shows_scene(encode_bitfield_bmp(SCENE, [(5, 0), (6, 5), (5, 11)]), tolerance=2)
    rgba_bit_fields = [(8, 8), (8, 0), (8, 24), (8, 16)]
    assert_shows_scene(encode_bitfield_bmp(CUTOUT, rgba_bit_fields, header_size=124), alphas=ALPHAS)
    assert_shows_scene(encode_bitfield_bmp(CUTOUT, rgba_bit_fields, compression=6), alphas=ALPHAS)
    assert_shows_scene(
        encode_bitfield_bmp(CUTOUT * np.uint8([1, 1, 1, 0]), rgba_bit_fields, header_size=56)
    )
