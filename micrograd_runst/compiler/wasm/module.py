"""Turn a plan's LLVM IR into a WebAssembly module.

No linker is needed: LLVM's object file is a valid module as it stands. What it leaves open (its
memory, its stack, and the C library) it imports, and `program.js` supplies those.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from ..llvm import machine
from ..llvm.elementary import FUNCTIONS
from ..llvm.ir import Function, Register, Type

NOT_IN_JAVASCRIPT = {"erf": ("erf", "double"), "erff": ("erf", "float")}


@dataclass(frozen=True)
class WebAssembly(machine.Target):
    triple: str = "wasm32-unknown-unknown"
    cpu: str = "generic"
    features: str = "+simd128,+nontrapping-fptoint,+bulk-memory"

    def machine(self) -> Any:
        from llvmlite import binding as llvm

        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        target = llvm.Target.from_triple(self.triple)
        return target.create_target_machine(self.cpu, self.features, opt=2, codemodel="default")


TARGET = WebAssembly()


def assemble(text: str) -> bytes:
    """The module for this IR. It exports `run_rows`."""
    text = re.sub(r"(define void @run_rows\(.*) \{", r'\1 "wasm-export-name"="run_rows" {', text)
    for name, (function, element) in NOT_IN_JAVASCRIPT.items():
        if (declaration := f"declare {element} @{name}({element})") in text:
            text = _defining(text.replace(declaration, ""), name, function, element)
    with machine._llvm_lock:
        module, wasm = machine._parse(text, TARGET), TARGET.machine()
        module.data_layout = str(wasm.target_data)  # pointers are 32 bits wide
        return wasm.emit_object(module)


def _defining(text: str, name: str, function: str, element: str) -> str:
    """`text`, and a C function made from our vector code for it, on one lane."""
    definition = Function(f"internal {element} @{name}({element} %x)", has_fma=False)
    definition.do(f"ret {FUNCTIONS[function](Register(definition, Type(element), '%x'))}")
    return "\n".join(
        [*sorted(d for d in definition.declarations if d not in text), text, str(definition)]
    )
