"""The three ways a function is compiled: as a kernel, an entry point or a hook."""

from __future__ import annotations

import ast
import functools
import hashlib
import re
import sys
import typing
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from numba import njit, typeof, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import intrinsic

from samplers.structs import StructType, numba_type

Function = TypeVar("Function", bound=Callable[..., Any])

# Not fastmath=True: that would also assume away the infinities that mark forbidden states.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "nsz", "arcp"},
    "error_model": "numpy",
    "nogil": True,
    "no_cfunc_wrapper": True,
}
_KERNEL_OPTIONS: dict[str, Any] = {**_OPTIONS, "_nrt": False}
_GENERATOR = typeof(np.random.default_rng(0))
_IMPORT = re.compile(r"^(?:from \S+ import (?:\([^)]*\)|.*)|import .*)$", re.MULTILINE)


def kernel(function: Function) -> Function:
    """Compile a function for other compiled code.

    It counts no references, so it can neither allocate nor return an array.
    """
    return njit(**_KERNEL_OPTIONS)(function)


def inline_kernel(function: Function) -> Function:
    """A kernel that is always inlined, as the body of a vectorised loop must be."""
    return njit(forceinline=True, **_KERNEL_OPTIONS)(function)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. It may allocate, and is cached on disk."""
    return _cached(function)


class Hook:
    """A compiled `(workspace, replica, rng) -> float` that the engine calls by its address.

    The engine is thereby compiled once for all models. Annotate the first two arguments with their
    Struct classes. Other compiled code calls a hook as `call(struct.field, workspace, replica,
    rng)`, or directly through its `compiled` attribute.
    """

    _numba_type_: ClassVar[StructType] = StructType("Hook", {})

    def __init__(
        self, function: Callable[..., float], *, allocates: bool = False, cache: bool = True
    ) -> None:
        self.function = function
        self.name = function.__name__
        options: dict[str, Any] = {"_nrt": allocates, "no_cpython_wrapper": True}
        # A user's function that is compiled in must not inherit the fast-math flags.
        self.compiled = _cached(function, **options) if cache else njit(**options)(function)

    @functools.cached_property
    def address(self) -> int:
        annotations = typing.get_type_hints(self.function)
        names = self.function.__code__.co_varnames[:2]
        arguments = (*(numba_type(annotations[name]) for name in names), _GENERATOR)
        self.compiled.compile(types.float64(*arguments))
        result = self.compiled.overloads[arguments]
        return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _find_hook, (self.function.__module__, self.name)


def _find_hook(module: str, name: str) -> Hook:
    return getattr(__import__(module, fromlist=[name]), name)


def hook(function: Callable[..., float]) -> Hook:
    """Make a module-level function a `Hook`. Like a kernel, it cannot allocate."""
    return Hook(function)


@intrinsic
def _call(typing_context: Any, target: Any, workspace: Any, replica: Any, rng: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        convention, passed = context.call_conv, signature.args[1:]
        function_type = convention.get_function_type(types.float64, passed)
        function = builder.bitcast(arguments[0], function_type.as_pointer())
        status, value = convention.call_function(
            builder, function, types.float64, passed, arguments[1:]
        )
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return value

    return types.float64(target, workspace, replica, rng), generate


call: Any = _call


class _SealedLibrary(JITCodeLibrary):
    """Binds to its own copies of the kernels that it calls.

    Otherwise it calls whichever copy was loaded first. Copies round differently, so a run that
    compiled would not equal one that loaded from the cache.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage.name == "linkonce_odr" and not function.name.startswith("NRT_"):
                # Not "internal": the loader would offer such a copy, whose arguments the optimiser
                # may have changed, to later code that asks for the kernel by name.
                function.linkage = "private"
        super()._optimize_final_module()


class _SealingCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _SealedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    # numba notices edits only to the function's own file, so the name carries its imports' too.
    function.__qualname__ += "_" + _source_digest(function.__module__)
    dispatcher = njit(pipeline_class=_SealingCompiler, **_OPTIONS, **options)(function)
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        warnings.warn(
            "compiled code cannot be kept, so every start compiles again: "
            "set NUMBA_CACHE_DIR to a writable folder",
            stacklevel=1,
        )
    return dispatcher


@functools.cache
def _source_digest(module: str) -> str:
    """A digest of a module and all that it imports from its own package and from this one."""
    package = module.partition(".")[0]
    own_file = getattr(sys.modules[module], "__file__", None)
    if own_file is None:
        return ""
    depth = module.count(".") + own_file.endswith("__init__.py")
    roots = {package: Path(own_file).parents[depth], "samplers": Path(__file__).parents[1]}
    files, pending = set(), [Path(own_file)]
    while pending:
        if (file := pending.pop()) not in files and file.is_file():
            files.add(file)
            for first, *rest in _read_module(file)[1]:
                if first in roots:
                    pending.append(roots[first].joinpath(first, *rest).with_suffix(".py"))
    sources = sorted(_read_module(file)[0] for file in files)
    return hashlib.sha256("".join(sources).encode()).hexdigest()[:12]


@functools.cache
def _read_module(file: Path) -> tuple[str, list[list[str]]]:
    """A module's source, and the dotted names that its top-level imports may refer to."""
    source, names = file.read_text(encoding="utf-8"), []
    for statement in _IMPORT.findall(source):
        try:
            node = ast.parse(statement).body[0]
        except SyntaxError:  # a line of prose that starts like an import
            continue
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}", *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return source, [name.split(".") for name in names]
