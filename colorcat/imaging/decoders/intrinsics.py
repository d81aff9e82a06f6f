"""numba intrinsics that treat eight consecutive bytes of an array as one little-endian word."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD_TYPE = ir.IntType(64)
_BYTE_VECTOR_TYPE, _INT16_VECTOR_TYPE = (ir.VectorType(ir.IntType(bits), 8) for bits in (8, 16))


def _generate_word_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    byte_array, byte_offset, *_ = arguments
    array = context.make_array(signature.args[0])(context, builder, byte_array)
    if context.enable_boundscheck:
        for index in byte_offset, builder.add(byte_offset, byte_offset.type(7)):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(builder.gep(array.data, [byte_offset]), _WORD_TYPE.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_word(_: Any, source: Any, byte_offset: Any) -> Any:
    """Return the word at `byte_offset` in the contiguous uint8 array `source`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_generate_word_pointer(context, builder, signature, arguments), align=1)

    return types.uint64(source, types.int64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def store_word(_: Any, target: Any, byte_offset: Any, word: Any) -> Any:
    """Store `word` at `byte_offset` in the contiguous uint8 array `target`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = _generate_word_pointer(context, builder, signature, arguments)
        builder.store(arguments[2], pointer, align=1)

    return types.void(target, types.int64, types.uint64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def swap_bytes(_: Any, word: Any) -> Any:
    """Return `word` with its bytes in reverse order."""
    return types.uint64(types.uint64), lambda _, builder, __, words: builder.bswap(*words)


@intrinsic  # type: ignore[untyped-decorator]
def add_bytes(_: Any, first_word: Any, second_word: Any) -> Any:
    """Add each byte of `first_word` to the same byte of `second_word`, modulo 256."""

    def generate_code(_: Any, builder: Any, __: Any, words: Any) -> Any:
        vectors = (builder.bitcast(word, _BYTE_VECTOR_TYPE) for word in words)
        return builder.bitcast(builder.add(*vectors), _WORD_TYPE)

    return types.uint64(types.uint64, types.uint64), generate_code


@intrinsic  # type: ignore[untyped-decorator]
def predict_paeth(_: Any, left: Any, up: Any, corner: Any) -> Any:
    """Apply PNG's Paeth predictor to each byte of the words `left`, `up` and `corner`."""

    def generate_code(_: Any, builder: Any, __: Any, words: Any) -> Any:
        def select_if_at_most(first: Any, second: Any, if_true: Any, if_false: Any) -> Any:
            return builder.select(builder.icmp_signed("<=", first, second), if_true, if_false)

        left, up, corner = (
            builder.zext(builder.bitcast(word, _BYTE_VECTOR_TYPE), _INT16_VECTOR_TYPE)
            for word in words
        )
        # This is equivalent to selecting the neighbor nearest to left + up - corner, but cheaper.
        low, high = select_if_at_most(left, up, left, up), select_if_at_most(left, up, up, left)
        tripled_corner = builder.add(builder.add(corner, corner), corner)
        threshold = builder.sub(builder.sub(tripled_corner, up), left)
        low_or_corner = select_if_at_most(high, threshold, low, corner)
        prediction = select_if_at_most(threshold, low, high, low_or_corner)
        return builder.bitcast(builder.trunc(prediction, _BYTE_VECTOR_TYPE), _WORD_TYPE)

    return types.uint64(types.uint64, types.uint64, types.uint64), generate_code
