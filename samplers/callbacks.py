"""Calling back into Python from compiled code, with exceptions and Ctrl-C passed on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from samplers.structs import StructType


class Callback:
    """A Struct field that holds a Python function of no arguments, which returns a float."""

    _numba_type_: ClassVar[StructType] = StructType("Callback", {})

    def __init__(self, function: Callable[[], float]) -> None:
        self.function = function
        self.address = id(function)


@intrinsic
def _call_python(typing_context: Any, callback: Any) -> Any:
    # numba's object mode does this too, but at twenty times the cost.
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        returned = python.call_function_objargs(arguments[0], [])
        with builder.if_then(cgutils.is_null(builder, returned), likely=False):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        value = python.float_as_double(returned)
        python.decref(returned)
        python.gil_release(lock)
        return value

    return types.float64(callback), generate


call_python: Any = _call_python
