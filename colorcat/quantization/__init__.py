"""Color quantization: images reduced to k colors, and their encoding."""
