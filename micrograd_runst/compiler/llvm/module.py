"""Gather the functions of a program, and of all that it calls, into one LLVM module."""

from __future__ import annotations

from collections.abc import Callable

from ..passes.kernel import AnyKernel, CallKernel, Kernel, ScatterKernel
from ..passes.link import Linked
from .driver import Feed, emit_run, emit_run_rows
from .emit import emit_kernel
from .ir import Function, Type
from .machine import Target, module_text
from .moving import emit_call, emit_scatter


class Module:
    """Its entry points are `run` and, with a `feed`, `run_rows`.

    Without `loaded` it stands alone. With it, a kernel that is already machine code is called at
    the address that `loaded` gives, and the new ones are visible, under their `names`.
    """

    def __init__(
        self,
        linked: Linked,
        feed: Feed | None,
        element: str,
        target: Target,
        loaded: Callable[[AnyKernel], int | None] | None = None,
    ) -> None:
        self.names: dict[AnyKernel, str] = {}
        self._element, self._target, self._loaded = element, target, loaded
        self._functions: list[Function] = []
        self._runs: dict[Linked, str] = {}
        self._add_run(linked, "run", "")
        if feed:
            self._functions.append(emit_run_rows(feed, element))
        self.text = module_text(self._functions)

    def _add_run(self, linked: Linked, name: str, linkage: str) -> None:
        self._runs[linked] = name
        kernels = [(self._reference(kernel), kernel.operands) for kernel in linked.kernels]
        self._functions.append(emit_run(name, linked.start, kernels, self._element, linkage))

    def _reference(self, kernel: AnyKernel) -> str:
        if self._loaded and (address := self._loaded(kernel)):
            return f"inttoptr (i64 {address} to void ({self._element}*, i32*, i32*)*)"
        if kernel not in self.names:
            self.names[kernel] = f"kernel{len(self.names)}"
            self._add_kernel(kernel)
        return f"@{self.names[kernel]}"

    def _add_kernel(self, kernel: AnyKernel) -> None:
        element, target = self._element, self._target
        lanes = target.vector_bytes * 8 // Type(element).bits
        header = f"void @{self.names[kernel]}({element}* noalias %memory, i32* %table, i32* %step)"
        linkage = "" if self._loaded else "internal "
        effort = " optnone noinline" if isinstance(kernel, Kernel) and kernel.is_hasty else ""
        function = Function(f"{linkage}{header} nounwind{effort}", has_fma=target.has_fma)
        if isinstance(kernel, CallKernel):
            if kernel.callee not in self._runs:
                self._add_run(kernel.callee, f"callee{len(self._runs)}", "internal ")
            emit_call(function, kernel, self._runs[kernel.callee], element, lanes)
        elif isinstance(kernel, ScatterKernel):
            emit_scatter(function, kernel, element, lanes)
        else:
            emit_kernel(function, kernel, element, target)
        function.do("ret void")
        self._functions.append(function)
