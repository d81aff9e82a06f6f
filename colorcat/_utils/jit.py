"""Just-in-time compilation of numba kernels, with an on-disk cache and less LLVM work.

Kernel modules must import eagerly, because numba cannot resolve a `lazy` import. A read-only array
is a distinct numba type, so passing one compiles a second copy of a kernel.
"""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core import caching, codegen, event, serialize
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from xxhash import xxh3_64, xxh3_64_digest, xxh3_64_hexdigest

from colorcat._utils.atomic_write import write_atomically
from colorcat._utils.progress import log_compilation_notice
from colorcat.errors import ColorcatError

# Reassociation and fused multiply-add enable SIMD. NaN and infinity keep their IEEE semantics.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz"}
_CHECKSUM_SIZE = 8  # bytes
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function` as a lazily compiled, disk-cached numba kernel that releases the GIL."""
    dispatcher = _create_dispatcher(function, nogil=True)
    with suppress(RuntimeError):  # No locator applies, so each process compiles in memory.
        dispatcher._cache = _KernelCache(function)
    return cast(Function, dispatcher)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Return `function` as a numba function, inlined into kernels and not callable from Python."""
    return cast(Function, _create_dispatcher(function, forceinline=True, no_cpython_wrapper=True))


def _create_dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    dispatcher = numba.njit(
        function, no_cfunc_wrapper=True, error_model="numpy", fastmath=_FASTMATH_FLAGS, **options
    )
    if not numba.config.DISABLE_JIT:
        # numba would compile another copy for each constant that a kernel passes as an argument.
        get_call_template = dispatcher.get_call_template
        dispatcher.get_call_template = lambda arguments, keywords: get_call_template(
            tuple(map(numba.types.unliteral, arguments)), keywords
        )
    return dispatcher


@cache
def _compute_source_digest() -> bytes:
    """Hash numba's configuration and all package sources, since kernels inline other modules."""
    digest = xxh3_64(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for directory, subdirectories, filenames in _PACKAGE_DIRECTORY.walk():
        subdirectories[:] = sorted(name for name in subdirectories if name != "__pycache__")
        for filename in sorted(filenames):
            if filename.endswith((".py", ".npz")):
                digest.update((directory / filename).read_bytes())
    return digest.digest()


class _ReadOnlyLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """A locator for `__pycache__` that requires no write permission."""

    def ensure_cache_path(self) -> None:
        pass


class _CacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    """A serializer that defers parsing a kernel's bitcode, which is half of the load time.

    Running a kernel needs only its object code and symbol names. Calling it from another kernel
    needs the bitcode.
    """

    _locator_classes = (*caching.CacheImpl._locator_classes, _ReadOnlyLocator)

    def reduce(self, compile_result: Any) -> Any:
        (name, code_type, (object_code, bitcode)), *other_fields = super().reduce(compile_result)
        module = compile_result.library._final_module
        symbols = (*module.functions, *module.global_variables)
        symbol_names = [symbol.name for symbol in symbols if not symbol.is_declaration]
        library_state = name, code_type, (object_code, binding.parse_assembly("").as_bitcode())
        return (library_state, *other_fields), symbol_names, bitcode

    def rebuild(self, context: Any, payload: Any) -> Any:
        state, symbol_names, bitcode = payload
        context.codegen()._engine._defined_symbols.update(symbol_names)
        compile_result = super().rebuild(context, state)
        compile_result.library._get_module_for_linking = partial(binding.parse_bitcode, bitcode)
        return compile_result


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A cache with one checksummed file for each signature. An invalid file is recompiled.

    Unlike `numba.njit(cache=True)`, a cache hit does not import numba's compiler, which
    would double the run time of a short command.
    """

    _impl_class = _CacheImpl

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._source_digest = _compute_source_digest()
        self._installed_directory = Path(function.__code__.co_filename).with_name("__pycache__")

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        filename = self._build_filename(signature, context.codegen())
        for directory in self.cache_path, self._installed_directory:
            with suppress(OSError):
                content = Path(directory, filename).read_bytes()
                checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
                if checksum == self._compute_checksum(payload):
                    return self._impl.rebuild(context, pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        if self._impl.check_cachable(compile_result):
            payload = serialize.dumps(self._impl.reduce(compile_result))
            path = Path(self.cache_path, self._build_filename(signature, compile_result.codegen))
            with suppress(OSError, ColorcatError):  # The disk is full or read-only.
                self._impl.locator.ensure_cache_path()
                write_atomically(path, self._compute_checksum(payload) + payload)

    def _build_filename(self, signature: Any, codegen: Any) -> str:
        key = xxh3_64_hexdigest(repr(self._index_key(signature, codegen)).encode())
        return f"{self._impl.filename_base}-{key}.kernel"

    def _compute_checksum(self, payload: bytes) -> bytes:
        return xxh3_64_digest(self._source_digest + payload)


class _KernelLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    """A code library without LLVM's per-function passes, which the module passes repeat."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _HelperLibrary(_KernelLibrary):
    """The library of a function that only kernels call, such as numba's `min` or `np.empty`.

    Each caller links, optimizes and emits a separate copy, so the library needs no machine code.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        # numba stores a pointer in each function's environment variable, so emit only those.
        variables = self._final_module.global_variables
        environment_definitions = (
            str(variable) for variable in variables if "NumbaEnv" in variable.name
        )
        self._codegen._add_module(binding.parse_assembly("\n".join(environment_definitions)))
        self._finalize_dynamic_globals()
        self._finalized = True


class _CompileListener(event.Listener):  # type: ignore[misc]
    """A listener that logs the notice and selects the code library class for colorcat's kernels.

    The two library classes save a third of the compile time. They apply only during a kernel's
    compilation and the nested compilations, so other users of numba are unaffected.
    """

    def __init__(self) -> None:
        self._outer_classes: list[type] = []  # guarded by numba's compiler lock

    def on_start(self, compilation: Any) -> None:
        dispatcher, context = compilation.data["dispatcher"], cpu_target.target_context
        if self._outer_classes or dispatcher.py_func.__module__.startswith("colorcat."):
            log_compilation_notice()
            rtsys.initialize(context)  # The runtime's library needs machine code.
            is_helper = dispatcher.targetoptions.get("no_cpython_wrapper")
            self._outer_classes.append(context.codegen()._library_class)
            context.codegen()._library_class = _HelperLibrary if is_helper else _KernelLibrary

    def on_end(self, compilation: Any) -> None:
        if self._outer_classes:
            cpu_target.target_context.codegen()._library_class = self._outer_classes.pop()


event.register("numba:compile", _CompileListener())
