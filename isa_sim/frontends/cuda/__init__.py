"""The front end that compiles CUDA with nvcc."""

from isa_sim.frontends.base import FrontendInput, FrontendResult


class CudaFrontend:
    """Accepts C++ for a PTX target, detected by a device function, an `#include` or the file extension."""

    def accepts_input(self, frontend_input: FrontendInput) -> bool:
        return frontend_input.dialect.name == "ptx" and (
            frontend_input.has_device_function
            or frontend_input.has_include_directive
            or frontend_input.source.name.endswith((".cu", ".cuh"))
        )

    def translate_input(self, frontend_input: FrontendInput) -> FrontendResult:
        from isa_sim.frontends.compilers.result_cache import compile_once
        from isa_sim.frontends.cuda.nvcc import compile_cuda

        return compile_once(frontend_input, compile_cuda)
