"""Records of arrays that compiled code receives as one pointer.

numba's own containers count references to every array they hold, atomically, at each call. That
costs more than a small likelihood, and threads that share data fight over the counts. A `Struct`
is owned by Python alone: compiled code borrows it, so it must be alive for the whole call.
"""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    unbox,
)
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype
from numpy.typing import NDArray

Vector = Annotated[NDArray[np.float64], types.float64[::1]]
Matrix = Annotated[NDArray[np.float64], types.float64[:, ::1]]
Array3 = Annotated[NDArray[np.float64], types.float64[:, :, ::1]]
Array4 = Annotated[NDArray[np.float64], types.float64[:, :, :, ::1]]
IntVector = Annotated[NDArray[np.int64], types.int64[::1]]
IntMatrix = Annotated[NDArray[np.int64], types.int64[:, ::1]]
IntArray3 = Annotated[NDArray[np.int64], types.int64[:, :, ::1]]
BoolVector = Annotated[NDArray[np.bool_], types.boolean[::1]]
ComplexVector = Annotated[NDArray[np.complex128], types.complex128[::1]]
ComplexMatrix = Annotated[NDArray[np.complex128], types.complex128[:, ::1]]
ComplexArray3 = Annotated[NDArray[np.complex128], types.complex128[:, :, ::1]]

_SCALARS = {float: types.float64, int: types.int64, bool: types.boolean}
_WORD = 8


class StructType(types.Type):
    """numba's view of a Struct: each field's name, type and byte offset."""

    def __init__(self, name: str, layout: dict[str, tuple[types.Type, int]]) -> None:
        self.layout = layout
        super().__init__(name)

    @property
    def key(self) -> tuple[Any, ...]:
        return self.name, tuple(self.layout.items())


def numba_type(annotation: Any) -> types.Type:
    """The compiled type of a field or argument with this annotation."""
    origin = typing.get_origin(annotation)
    if origin is Annotated:
        return annotation.__metadata__[0]
    if origin is list:
        return types.Array(numba_type(typing.get_args(annotation)[0]), 1, "C")
    return _SCALARS.get(annotation) or annotation._numba_type_


@dataclass_transform(eq_default=False, kw_only_default=True)
class Struct:
    """Base of dataclasses whose fields compiled code can read.

    A field is a `float`, `int` or `bool` (which compiled code may also assign), an array annotated
    with one of this module's aliases or `Annotated[..., numba array type]`, another Struct, a
    `Hook`, or a `list` of either. Arrays are shared, not copied, when their type already fits.
    A field annotated as plain `Struct` holds any Struct, as an opaque pointer.
    """

    _numba_type_: ClassVar[StructType] = StructType("Struct", {})
    _size: ClassVar[int] = _WORD
    _memory: NDArray[np.uint8]
    _held: dict[str, Any]
    address: int

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, eq=False, repr=False, kw_only=True)
        annotations = typing.get_type_hints(cls, include_extras=True)
        layout, offset = {}, 0
        for field in dataclasses.fields(cls):  # type: ignore[arg-type]
            kind = numba_type(annotations[field.name])
            layout[field.name] = kind, offset
            setattr(cls, field.name, _field_property(field.name, kind, offset))
            offset += _WORD * (1 + getattr(kind, "ndim", 0))
        cls._numba_type_ = StructType(f"{cls.__module__}.{cls.__qualname__}", layout)
        cls._size = offset

    def __new__(cls, **fields: Any) -> typing.Self:
        self = super().__new__(cls)
        self._memory = np.zeros(cls._size, np.uint8)
        self._held = {}
        self.address = self._memory.ctypes.data
        return self

    def __reduce__(self) -> tuple[Callable[..., Struct], tuple[Any, ...]]:
        fields = {name: getattr(self, name) for name in self._numba_type_.layout}
        return _rebuild, (type(self), fields)


def _rebuild(cls: type[Struct], fields: dict[str, Any]) -> Struct:
    return cls(**fields)


def _field_property(name: str, kind: types.Type, offset: int) -> property:
    """Python's access to one field, which keeps the compiled view in step."""

    def cell(struct: Struct, dtype: Any, length: int = 1) -> NDArray[Any]:
        return np.ndarray(length, dtype, struct._memory, offset)

    if kind in _SCALARS.values():
        dtype = as_dtype(kind)
        return property(
            lambda struct: cell(struct, dtype).item(),
            lambda struct, value: cell(struct, dtype).fill(value),
        )

    def assign(struct: Struct, value: Any) -> None:
        if not isinstance(kind, types.Array):
            struct._held[name] = (value,)
            cell(struct, np.intp).fill(0 if value is None else value.address)
            return
        if isinstance(kind.dtype, StructType):
            value = list(value)
            array = np.array([item.address for item in value], np.intp)
        else:
            value = array = np.ascontiguousarray(value, as_dtype(kind.dtype))
        if array.ndim != kind.ndim:
            raise ValueError(f"{name} needs {kind.ndim} axes, not shape {array.shape}")
        struct._held[name] = value, array
        cell(struct, np.intp, 1 + array.ndim)[:] = (array.ctypes.data, *array.shape)

    return property(lambda struct: struct._held[name][0], assign)


register_model(StructType)(models.OpaqueModel)


@infer_getattr
class _FieldTypes(AttributeTemplate):
    key = StructType

    def generic_resolve(self, struct: StructType, name: str) -> Any:  # type: ignore[override]
        return struct.layout[name][0] if name in struct.layout else None


def _pointer(builder: Any, base: Any, offset: int, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(base, [cgutils.intp_t(offset)]), pointee.as_pointer())


def _load_constant(builder: Any, base: Any, offset: int, pointee: Any) -> Any:
    """Load what compiled code never writes; saying so lets loops over fields vectorise."""
    load = builder.load(_pointer(builder, base, offset, pointee))
    load.set_metadata("invariant.load", builder.module.add_metadata([]))
    return load


@lower_getattr_generic(StructType)
def _get_field(context: Any, builder: Any, struct: StructType, base: Any, name: str) -> Any:
    kind, offset = struct.layout[name]
    if kind in _SCALARS.values():
        stored = context.get_data_type(kind)
        return context.unpack_value(builder, kind, _pointer(builder, base, offset, stored))
    if not isinstance(kind, types.Array):
        return _load_constant(builder, base, offset, context.get_value_type(kind))
    element = context.get_data_type(kind.dtype)
    shape = [
        _load_constant(builder, base, offset + _WORD * (1 + axis), cgutils.intp_t)
        for axis in range(kind.ndim)
    ]
    strides = [ir.Constant(cgutils.intp_t, context.get_abi_sizeof(element))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(kind)(context, builder)
    data = _load_constant(builder, base, offset, element.as_pointer())
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _set_field(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    struct, given = signature.args
    kind, offset = struct.layout[name]
    if kind not in _SCALARS.values():
        raise TypeError(f"compiled code can assign only numbers, and {name} is {kind}")
    place = _pointer(builder, arguments[0], offset, context.get_data_type(kind))
    context.pack_value(builder, kind, context.cast(builder, arguments[1], given, kind), place)


@unbox(StructType)
def _unbox(struct: StructType, instance: Any, unboxer: Any) -> NativeValue:
    address = unboxer.pyapi.object_getattr_string(instance, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)
