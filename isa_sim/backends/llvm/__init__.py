"""Code generation through LLVM, for the host CPU and for NVIDIA GPUs."""
