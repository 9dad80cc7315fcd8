"""The paper's equations as plain float64 loops. They share no code with the product."""

import math

import numpy as np


def numbers(tensor):
    return tensor.detach().double().numpy()


def connections(geometry, height, width):
    """Each cell, its unit, and the inputs and weights of its field (section 2.2)."""
    per_period = round(geometry.period * geometry.density)
    for y in range(math.ceil(height / geometry.period) * per_period):
        for x in range(math.ceil(width / geometry.period) * per_period):
            if geometry.patches:
                top, left = (cell // per_period * geometry.period for cell in (y, x))
            else:
                top, left = (cell * geometry.period // per_period - geometry.field // 2 for cell in (y, x))
            rows = np.array([row for row in range(top, top + geometry.field) if 0 <= row < height], int)
            columns = np.array(
                [column for column in range(left, left + geometry.field) if 0 <= column < width], int
            )
            unit = y % per_period * per_period + x % per_period
            yield (y, x), unit, np.ix_(rows, columns), np.ix_(rows - top, columns - left)


def local(geometry, filters, image):
    """W X, for filters of shape (unit, field, field)."""
    cells = {
        cell: (filters[unit][weights] * image[inputs]).sum()
        for cell, unit, inputs, weights in connections(geometry, *image.shape)
    }
    return np.array(list(cells.values())).reshape(np.add(max(cells), 1))


def adjoint(geometry, filters, sheet, shape):
    image = np.zeros(shape)
    for cell, unit, inputs, weights in connections(geometry, *shape):
        image[inputs] += sheet[cell] * filters[unit][weights]
    return image


def encode(encoder, which, image):
    """Equation 4, and the double tanh of equations 10 and 11."""
    geometry = encoder.layer.geometry
    sheet = local(geometry, numbers(encoder.layer.filters)[:, which], image)
    bias, gain = numbers(encoder.layer.bias)[:, which], numbers(encoder.gain)[:, which]
    for cell, unit, _, _ in connections(geometry, *image.shape):
        y = sheet[cell] + bias[unit]
        if encoder.notch is None:
            sheet[cell] = gain[unit] * math.tanh(y)
        else:
            u = encoder.notch[which].item()
            sheet[cell] = gain[unit] * (math.tanh(y + u) + math.tanh(y - u))
    return sheet


def blur(image, sigma):
    """The exact Gaussian, with edge pixels repeated."""
    offsets = np.arange(-math.ceil(6 * sigma), math.ceil(6 * sigma) + 1)
    weights = np.exp(-(offsets**2) / (2 * sigma**2))
    for _ in range(2):
        rows = np.arange(len(image))
        image = sum(
            w * image[np.clip(rows + o, 0, len(image) - 1)] for o, w in zip(offsets, weights, strict=True)
        ).T
        image /= weights.sum()
    return image


def normalise(frame, sigma, cutoff):
    contrast = frame - blur(frame.astype(float), sigma)
    return contrast / np.sqrt(blur(contrast**2, sigma) + cutoff**2)


def codes(network, normalised_frames):
    """The sheets of what (equation 11, over all the frames) and of where (equation 10, the last frame)."""
    what = 0
    for image in normalised_frames:
        padded = np.pad(image, [(0, -length % network.settings.period) for length in image.shape])
        magnitudes = np.abs(encode(network.simple.encoder, 0, padded))
        what = what + np.maximum(encode(network.complex.encoder, 0, magnitudes), 0)
    return what, np.maximum(encode(network.complex.encoder, 1, magnitudes), 0)


def relative_error(found, expected):
    assert np.shape(found) == np.shape(expected)
    return np.linalg.norm(found - expected) / max(np.linalg.norm(expected), 1e-6)
