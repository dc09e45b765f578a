"""Compile a PyTensor graph and its gradient to machine code, in a fraction of a second.

PyTensor's own route rewrites the graph and has Numba type a nest of hundreds of functions, which
takes many seconds. Here the graph is lowered as it stands (`lowering`), differentiated
(`gradient`), dealt into nested loops (`loops`), and written as explicitly vectorised LLVM
(`emitting`), which llvmlite compiles (`llvm`). No size or constant is in the code, so it serves any
data.
"""
