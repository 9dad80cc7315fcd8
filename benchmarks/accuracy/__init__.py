"""Accuracy on Caltech-101, COIL-20 and Weizmann, beside HOG and pretrained networks."""
