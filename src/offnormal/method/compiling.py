"""Work that Numba does by default, and that our kernels do not need. This alone leans on Numba's private names."""

import gc
from contextlib import suppress
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def cache_on_disk(loop: Any) -> None:
    """Where neither the install nor the home can be written, each process compiles."""
    with suppress(RuntimeError):
        loop._cache = _Cache(loop.py_func)


class _Cache(FunctionCache):
    def load_overload(self, *arguments: Any) -> Any:
        """Numba's own first imports its whole compiler, which takes as long as the rest of a short job."""
        with suppress(OSError):  # as when another process is writing it
            return self._load_overload(*arguments)


class KernelCompiler(Compiler):
    """Compiling makes millions of objects, and the garbage collector would add a fifth to its time."""

    def compile_extra(self, func: Any) -> Any:
        collecting = gc.isenabled()
        gc.disable()
        try:
            return super().compile_extra(func)
        finally:
            if collecting:
                gc.enable()


class StepCompiler(Compiler):
    """A step only runs inside a kernel. Optimising and assembling it at each level of calls would double the time."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _Unassembled(self.state.targetctx.codegen(), "step")


class _Unassembled(JITCodeLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        """The kernel's own optimisation covers it."""

    def _finalize_final_module(self) -> None:
        whole, self._final_module = self._final_module, self._final_module.clone()
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # for which LLVM makes no machine code
        super()._finalize_final_module()
        self._final_module = whole
