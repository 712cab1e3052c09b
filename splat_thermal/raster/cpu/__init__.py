"""The CPU rasteriser: Numba kernels that project, bin and composite, behind one autograd function."""
