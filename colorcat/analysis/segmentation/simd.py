"""Explicit vectors of 16 floats for numba kernels.

numba vectorizes only long loops, and the loops of a small network are short. LLVM splits each
vector into the machine's SIMD registers. An `array` argument is float32 and C-contiguous, and
`index` is a flat element index without a bounds check.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANE_COUNT = 16

_LLVM_VECTOR = ir.VectorType(ir.FloatType(), LANE_COUNT)


class _VectorType(types.Type):  # type: ignore[misc]
    pass


_NUMBA_VECTOR = _VectorType("Float32Vector")
register_model(_VectorType)(
    lambda manager, numba_type: models.PrimitiveModel(manager, numba_type, _LLVM_VECTOR)
)


def _create_intrinsic(return_type: Any, emit: Callable[..., Any]) -> Any:
    """Return a numba intrinsic of `return_type` whose LLVM instructions `emit` generates.

    `emit` receives a leading pair of an array and an index as one element pointer.
    """

    def resolve_signature(_: Any, *argument_types: Any) -> Any:
        def generate_code(context: Any, builder: Any, _: Any, packed_arguments: Any) -> Any:
            operands = cgutils.unpack_tuple(builder, packed_arguments[0])
            if isinstance(array_type := argument_types[0], types.Array):
                data_position = context.data_model_manager[array_type].get_field_position("data")
                base_pointer = builder.extract_value(operands[0], data_position)
                operands[:2] = [builder.gep(base_pointer, [operands[1]])]
            return emit(builder, *operands) or context.get_dummy_value()

        return return_type(types.StarArgTuple.from_types(argument_types)), generate_code

    return intrinsic(resolve_signature)


def _emit_load(builder: Any, address: Any) -> Any:
    return builder.load(builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)


def _emit_store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, _LLVM_VECTOR.as_pointer()), align=4)


def _emit_broadcast(builder: Any, scalar: Any) -> Any:
    first_lane = builder.insert_element(_LLVM_VECTOR(None), scalar, ir.IntType(32)(0))
    lane_indices = ir.VectorType(ir.IntType(32), LANE_COUNT)(None)  # all 0
    return builder.shuffle_vector(first_lane, first_lane, lane_indices)


def _emit_load_broadcast(builder: Any, address: Any) -> Any:
    return _emit_broadcast(builder, builder.load(address))


def _emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=["contract"]), addend, flags=["contract"])


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


load_vector = _create_intrinsic(_NUMBA_VECTOR, _emit_load)  # (array, index)
store_vector = _create_intrinsic(types.none, _emit_store)  # (array, index, vector)
broadcast = _create_intrinsic(_NUMBA_VECTOR, _emit_broadcast)  # (float32)
load_broadcast = _create_intrinsic(_NUMBA_VECTOR, _emit_load_broadcast)  # (array, index)
multiply_add = _create_intrinsic(_NUMBA_VECTOR, _emit_multiply_add)  # (left, right, addend)
maximum = _create_intrinsic(_NUMBA_VECTOR, _emit_maximum)  # (left, right)
