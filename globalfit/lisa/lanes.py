"""Eight real or complex numbers that compiled code treats as one, with the usual operators.

LLVM will not vectorise a loop that writes many rows of one array, and on series of 32 samples its
overlap checks cost more than the arithmetic. Lanes are vector registers by construction; on a
processor with narrower ones, LLVM splits them. Loads and stores check no bounds.
"""

import operator
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_cast
from numba.extending import (
    intrinsic,
    make_attribute_wrapper,
    models,
    register_model,
    type_callable,
)

WIDTH = 8
Lanes: TypeAlias = Any

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDICES = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ("contract",)


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix whose rows start on a cache line, with `columns` rounded up to whole lanes."""
    size = rows * -(-columns // WIDTH) * WIDTH
    memory = np.zeros(size + WIDTH)
    start = -memory.ctypes.data // memory.itemsize % WIDTH
    return memory[start : start + size].reshape(rows, -1)


def aligned(matrix: np.ndarray) -> np.ndarray:
    """A copy in `aligned_zeros`."""
    copy = aligned_zeros(*matrix.shape)
    copy[:, : matrix.shape[1]] = matrix
    return copy


class _Real(types.Type):
    def unify(self, typing_context: Any, other: types.Type) -> types.Type | None:
        return self if isinstance(other, types.Float) else None


class _Complex(types.Type):
    pass


_REAL, _COMPLEX = _Real("Lanes"), _Complex("ComplexLanes")
_OPERANDS = (_Real, _Complex, types.Float, types.Complex)
register_model(_Real)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
register_model(_Complex)(
    lambda manager, kind: models.StructModel(manager, kind, [("real", _REAL), ("imag", _REAL)])
)
make_attribute_wrapper(_Complex, "real", "real")
make_attribute_wrapper(_Complex, "imag", "imag")


def _parts(builder: Any, kind: types.Type, value: Any) -> list[Any]:
    """The real part as a vector, and the imaginary part if there is one."""
    is_complex = isinstance(kind, _Complex | types.Complex)
    parts = [builder.extract_value(value, i) for i in range(2)] if is_complex else [value]
    if isinstance(kind, types.Number):
        firsts = [
            builder.insert_element(_VECTOR(None), part, _INDICES.element(0)) for part in parts
        ]
        parts = [builder.shuffle_vector(first, first, _INDICES(None)) for first in firsts]
    return parts


def _join(builder: Any, parts: list[Any]) -> Any:
    return parts[0] if len(parts) == 1 else cgutils.make_anonymous_struct(builder, parts)


def _sum(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    shared = [builder.fadd(a, b, flags=_FLAGS) for a, b in zip(left, right, strict=False)]
    return shared + left[len(shared) :] + right[len(shared) :]


def _difference(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    return _sum(builder, left, [builder.fneg(part) for part in right])


def _product(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    terms = [builder.fmul(a, b, flags=_FLAGS) for a in left for b in right]
    return _sum(builder, terms[:2], [builder.fneg(terms[3]), terms[2]]) if terms[2:] else terms


def _quotient(builder: Any, left: list[Any], right: list[Any]) -> list[Any]:
    (divisor,) = right
    return [builder.fdiv(part, divisor) for part in left]


def _define_operator(functions: tuple[Any, ...], combine: Any) -> None:
    def result_type(left: types.Type, right: types.Type) -> types.Type | None:
        if not any(isinstance(kind, _Real | _Complex) for kind in (left, right)):
            return None
        is_complex = any(isinstance(kind, _Complex | types.Complex) for kind in (left, right))
        return _COMPLEX if is_complex else _REAL

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = [_parts(builder, *pair) for pair in zip(signature.args, values, strict=True)]
        return _join(builder, combine(builder, *operands))

    for function in functions:
        type_callable(function)(lambda context: result_type)
        for pair in {(a, b) for a in _OPERANDS for b in _OPERANDS if {a, b} & {_Real, _Complex}}:
            lower_builtin(function, *pair)(generate)


_define_operator((operator.add, operator.iadd), _sum)
_define_operator((operator.sub, operator.isub), _difference)
_define_operator((operator.mul, operator.imul), _product)
_define_operator((operator.truediv,), _quotient)
lower_cast(types.Float, _Real)(lambda _, builder, kind, to, value: _parts(builder, kind, value)[0])
type_callable(np.rint)(lambda context: lambda kind: kind if kind == _REAL else None)


@lower_builtin(np.rint, _Real)
def _rint(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    function_type = ir.FunctionType(_VECTOR, [_VECTOR])
    rint = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.rint.v{WIDTH}f64")
    return builder.call(rint, values)


def _operation(result: Any, build: Any) -> Any:
    """An intrinsic whose `build(context, builder, kinds, values)` gives its parts."""

    def define(typing_context: Any, *kinds: types.Type) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            parts = build(context, builder, kinds, cgutils.unpack_tuple(builder, packed[0]))
            return _join(builder, parts) if parts else context.get_dummy_value()

        return result(types.StarArgTuple.from_types(kinds)), generate

    return intrinsic(define)


def _addresses(context: Any, builder: Any, kinds: Any, values: Any, rows: int) -> list[Any]:
    matrix = context.make_array(kinds[0])(context, builder, values[0])
    row, column = (context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2))
    length = builder.extract_value(matrix.shape, 1)
    first = builder.gep(matrix.data, [builder.add(builder.mul(row, length), column)])
    starts = [first, builder.gep(first, [length])][:rows]
    return [builder.bitcast(start, _VECTOR.as_pointer()) for start in starts]


def _loader(rows: int) -> Any:
    return lambda context, builder, kinds, values: [
        builder.load(address, align=8)
        for address in _addresses(context, builder, kinds, values, rows)
    ]


def _store(context: Any, builder: Any, kinds: Any, values: Any) -> None:
    parts = _parts(builder, kinds[3], values[3])
    addresses = _addresses(context, builder, kinds, values, len(parts))
    for part, address in zip(parts, addresses, strict=True):
        builder.store(part, address, align=8)


def _alternate(first: int) -> Any:
    return lambda context, builder, kinds, values: [
        builder.shuffle_vector(low, high, _INDICES(list(range(first, 2 * WIDTH, 2))))
        for low, high in zip(*(_parts(builder, _COMPLEX, value) for value in values), strict=True)
    ]


def _conjugate(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    real, imag = _parts(builder, kinds[0], values[0])
    return [real, builder.fneg(imag)]


def _total(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    function_type = ir.FunctionType(_VECTOR.element, [_VECTOR.element, _VECTOR])
    name = f"llvm.vector.reduce.fadd.v{WIDTH}f64"
    reduce = cgutils.get_or_insert_function(builder.module, function_type, name)
    return [builder.call(reduce, [_VECTOR.element(-0.0), values[0]], fastmath=("reassoc",))]


# load(matrix, row, column) reads the lanes that start there. Complex lanes take two rows, the real
# part first, in load_complex and in store(matrix, row, column, value).
load = _operation(_REAL, _loader(1))
load_complex = _operation(_COMPLEX, _loader(2))
store = _operation(types.none, _store)
# combine(real, imag) makes complex lanes; total(lanes) adds up real ones.
combine = _operation(
    _COMPLEX,
    lambda context, builder, kinds, values: [
        _parts(builder, kinds[i], values[i])[0] for i in (0, 1)
    ],
)
conjugate = _operation(_COMPLEX, _conjugate)
total = _operation(types.float64, _total)
# Every other one of the sixteen complex numbers in (low, high).
evens = _operation(_COMPLEX, _alternate(0))
odds = _operation(_COMPLEX, _alternate(1))
