"""Gather the functions of a program, and of its loops' bodies, into one LLVM module."""

from __future__ import annotations

from collections.abc import Callable

from ..llvm.ir import Function, Type
from ..llvm.machine import Target, module_text
from ..passes.kernel import (
    AnyKernel,
    Executable,
    Kernel,
    LoopKernel,
    RowKernel,
    ScatterKernel,
    called_body,
)
from .driver import Entry, Feed, emit_fill, emit_run, emit_run_rows, kernel_type
from .emit import emit_kernel
from .loops import emit_loop, emit_row
from .moving import emit_scatter
from .workers import THREAD_PARAMETERS


class Module:
    """Its entry points are `run` and, with a `feed`, `run_rows`.

    Without `loaded` it stands alone. With it, a kernel that is already machine code is called at
    the address that `loaded` gives, and the new ones are visible, under their `names`.
    """

    def __init__(
        self,
        linked: Executable,
        feed: Feed | None,
        element: str,
        target: Target,
        loaded: Callable[[AnyKernel], int | None] | None = None,
    ) -> None:
        self.names: dict[AnyKernel, str] = {}
        self._element, self._target, self._loaded = element, target, loaded
        self._functions: list[Function] = []
        self._runs: dict[Executable, str] = {}
        self._add_run(linked, "run")
        if feed:
            self._functions.append(emit_fill(feed, element, linked.is_parallel))
            self._functions.append(emit_run_rows(feed, element, linked.is_parallel))
        self.text = module_text(self._functions)

    def _add_run(self, linked: Executable, name: str) -> None:
        self._runs[linked] = name
        entries = list(map(self._entry, linked.kernels))
        self._functions.append(
            emit_run(name, linked.start, entries, self._element, linked.is_parallel)
        )

    def _entry(self, kernel: AnyKernel) -> Entry:
        is_parallel = isinstance(kernel, Kernel) and kernel.split is not None
        if self._loaded and (address := self._loaded(kernel)):
            function = f"inttoptr (i64 {address} to {kernel_type(self._element, is_parallel)})"
            return Entry(function, kernel.operands, is_parallel)
        if kernel not in self.names:
            self.names[kernel] = f"kernel{len(self.names)}"
            self._add_kernel(kernel, is_parallel)
        return Entry(f"@{self.names[kernel]}", kernel.operands, is_parallel)

    def _add_kernel(self, kernel: AnyKernel, is_parallel: bool) -> None:
        element, target = self._element, self._target
        lanes = target.vector_bytes * 8 // Type(element).bits
        parameters = f"{element}* noalias %memory, i32* %table, i32* %step"
        parameters += f", i64 %unused, {THREAD_PARAMETERS}" * is_parallel
        header = f"void @{self.names[kernel]}({parameters}) nounwind"
        if isinstance(kernel, Kernel) and kernel.is_hasty:
            header += " optnone noinline"
        function = Function(
            header if self._loaded else f"internal {header}", has_fma=target.has_fma
        )
        if (body := called_body(kernel)) and body not in self._runs:
            self._add_run(body, f"body{len(self._runs)}")
        if isinstance(kernel, LoopKernel):
            emit_loop(function, kernel, self._runs[body] if body else None)
        elif isinstance(kernel, RowKernel):
            emit_row(function, kernel)
        elif isinstance(kernel, ScatterKernel):
            emit_scatter(function, kernel, element, lanes)
        else:
            emit_kernel(function, kernel, element, target)
        function.do("ret void")
        self._functions.append(function)
