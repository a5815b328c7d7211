"""Describe the CPU, and turn LLVM IR into code that runs on it."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from ..locks import fork_safe_lock
from .elementary import IN_LIBM
from .ir import Function

try:
    from llvmlite import binding as llvm
except ImportError:  # as in a browser. Then nothing is compiled, and everything runs plainly
    llvm = None
HAS_LLVM = llvm is not None

_llvm_lock = fork_safe_lock()  # LLVM's global context serves one thread at a time


@dataclass(frozen=True)
class Target:
    triple: str
    cpu: str
    features: str  # as LLVM lists them: "+avx2,+fma,-avx512f"

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_arm(self) -> bool:
        return self.triple.startswith(("aarch64", "arm64"))

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def registers(self) -> int:
        return 32 if self.has("avx512f") or self.is_arm else 16

    @property
    def has_fma(self) -> bool:
        return self.has("fma") or self.is_arm

    @property
    def has_threads(self) -> bool:
        return not self.triple.startswith("wasm")

    def machine(self) -> Any:
        """A new one each time: an engine takes ownership of its machine."""
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, opt=2, jit=True)


@cache
def host() -> Target:
    features = llvm.get_host_cpu_features().flatten()
    return Target(llvm.get_process_triple(), llvm.get_host_cpu_name(), features)


def module_text(functions: Iterable[Function]) -> str:
    functions = list(functions)
    declarations = sorted(set().union(*(function.declarations for function in functions)))
    return "\n".join([*declarations, *map(str, functions)])


def _parse(text: str, target: Target) -> Any:
    module = llvm.parse_assembly(text)
    module.triple = target.triple
    module.verify()
    return module


@lru_cache(maxsize=64)
def load(text: str, target: Target) -> Any:
    """An engine that holds the compiled module. Its code lives only as long as it does.

    LLVM's optimisation passes are not run: the IR is already in vector form.
    """
    with _llvm_lock, _parse(text, target) as module:
        _bind_c_library()
        compiler = _code_generator(target)
        module.data_layout = str(compiler.target_data)
        engine = llvm.create_mcjit_compiler(_parse("", target), target.machine())
        engine.add_object_file(llvm.ObjectFileRef.from_data(compiler.emit_object(module)))
        engine.finalize_object()
        return engine


@cache
def _code_generator(target: Target) -> Any:
    """The machine that compiles for all engines. Its first use builds 0.7 MB of tables."""
    return target.machine()


@cache
def _bind_c_library() -> None:
    """Left to itself, LLVM would find Windows' older library, which rounds unlike `math`."""
    if sys.platform == "win32":
        library = ctypes.CDLL("ucrtbase")
        for name in (stem + suffix for stem in [*IN_LIBM, "fmod"] for suffix in ("", "f")):
            llvm.add_symbol(name, ctypes.cast(getattr(library, name), ctypes.c_void_p).value)


def address(engine: Any, function: str) -> int:
    with _llvm_lock:
        return engine.get_function_address(function)


def assembly(text: str, target: Target) -> str:
    """The module as assembly language, for any target."""
    with _llvm_lock:
        return target.machine().emit_assembly(_parse(text, target))
