"""SymPy: an expression notes down what it is found to be."""

from nbgraph.library import Library

library = Library("sympy", fills_caches=True)
