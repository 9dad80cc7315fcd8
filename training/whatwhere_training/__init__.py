"""Learning, in torch. Equation numbers are those of Gregor and LeCun (2010), arXiv:1006.0448."""
