"""Running the network backwards: from what and where to simple cells, and from simple cells to the image.

Decoders are in a run's checkpoint, not in its model file. The complex cells see only the simple cells'
magnitudes, so a picture from what and where needs the signs from elsewhere.

>>> network = Checkpoint.load(Path("runs/first")).network
>>> codes = whatwhere.load("runs/first/model.onnx").encode(gray, size="native")
>>> magnitudes = decode_magnitudes(network, codes.what, codes.where)
>>> signs = np.sign(simple_cells(network, gray))
>>> picture = decode_image(network, signs * magnitudes)  # close to normalised_image(network, gray)
"""

import torch

from whatwhere.codes import Floats, sheet
from whatwhere.errors import Error
from whatwhere.frames import Image, prepare
from whatwhere_training.network import Network


@torch.no_grad()
def normalised_image(network: Network, frame: Image) -> Floats:
    """A gray or BGR frame as the simple cells see it: unscaled, normalised, and padded to whole periods."""
    image = network.normalisation(torch.tensor(prepare(frame, "native")))
    below, right = (-length % network.settings.period for length in image.shape)
    return torch.nn.functional.pad(image, (0, right, 0, below)).numpy()


@torch.no_grad()
def simple_cells(network: Network, frame: Image) -> Floats:
    """The signed sheet of simple cells, (rows, columns), that the encoder gives for a frame."""
    image = torch.from_numpy(normalised_image(network, frame))
    return network.simple.encoder(image[..., None])[0, ..., 0].numpy()


@torch.no_grad()
def decode_magnitudes(network: Network, what: Floats, where: Floats) -> Floats:
    """Equation 8: from one frame's codes, each (channels, rows, columns), to the simple cells' magnitudes."""
    geometry = network.settings.complex
    if what.shape != where.shape or what.ndim != 3 or len(what) != geometry.cells**2 or not what.size:
        raise Error(
            f"this network's what and where codes both have shape ({geometry.cells**2}, rows, columns); "
            f"got {what.shape} and {where.shape}"
        )
    if min(what.min(), where.min()) < 0:
        raise Error("what and where codes are never negative, and these are")
    what_sheet, where_sheet = (_tensor(sheet(code))[..., None, None] for code in (what, where))
    like = torch.empty(what.shape[1] * geometry.period, what.shape[2] * geometry.period, 1, 1)
    return network.complex.decode(what_sheet, where_sheet, like)[..., 0, 0].numpy()


@torch.no_grad()
def decode_image(network: Network, cells: Floats) -> Floats:
    """Equation 1's decoder: from a signed sheet of simple cells, (rows, columns), to the normalised image."""
    geometry = network.settings.simple
    if cells.ndim != 2 or not cells.size or any(length % geometry.cells for length in cells.shape):
        raise Error(
            f"this network's sheet of simple cells has two sides, each a multiple of {geometry.cells}; "
            f"got {cells.shape}"
        )
    like = torch.empty(*(length // geometry.cells * geometry.period for length in cells.shape), 1)
    return network.simple.decoder.linear_map(like).adjoint(_tensor(cells)[None, ..., None])[..., 0].numpy()


def _tensor(values: Floats) -> torch.Tensor:
    return torch.from_numpy(values.astype("float32", order="C"))
