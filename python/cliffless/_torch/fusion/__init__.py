"""optimize(): operators are deferred while a model runs, and fused once a result is needed.

entry    opens a scope when any part of the model is called
scope    sees PyTorch's calls, and knows when what is pending must run
defer/   turns the calls that it knows into nodes of the graph
graph    holds those nodes
run      computes a node, fused if it can be, for the tensor that stands in for its value
prologue, epilogue    match what comes before and after a convolution or a norm
copies   speeds up the copies of slices that video decoders keep
attention    runs one wide head as two convolutions
launch   runs one of the library's problems on tensors
"""

from .entry import optimize, restore

__all__ = ["optimize", "restore"]
