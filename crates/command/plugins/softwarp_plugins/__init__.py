"""Plugins that Numba and Triton find by their entry points, under softwarp. Nothing here is a stable interface."""
