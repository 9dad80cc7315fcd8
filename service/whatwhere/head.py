"""A classifier head: a read-out of the codes and a linear softmax layer, in one ONNX file."""

from pathlib import Path

from whatwhere.codes import Floats, Prediction
from whatwhere.errors import ModelError
from whatwhere.frames import Size
from whatwhere.network import Network
from whatwhere.onnx_file import open_onnx
from whatwhere.readout import Reader, Readout

FORMAT_VERSION = 1


class Head:
    """A head file, opened for the network that it was fitted with. Threads may share it."""

    def __init__(self, path: str | Path, network: Network) -> None:
        # A head is too little work for a second thread or another provider.
        file = open_onnx(Path(path), kind="head", format_version=FORMAT_VERSION, threads=1)
        if (fitted_for := file.metadata["model_hash"]) != network.hash:
            raise ModelError(
                f"the head {path} was fitted for another model ({fitted_for[:12]}, not {network.hash[:12]}); "
                "load that model, or fit the head again"
            )
        self._session = file.session
        self.hash: str = file.metadata["hash"]
        self.size: Size = file.metadata["size"]
        self.labels: tuple[str, ...] = tuple(file.metadata["labels"])
        self.readout = Readout(**file.metadata["readout"])

    def reader(self) -> Reader:
        """Gives the probabilities for each frame of one stream."""
        return Reader(self._session)

    def prediction(self, probabilities: Floats) -> Prediction:
        by_label = dict(zip(self.labels, probabilities.tolist(), strict=True))
        label = self.labels[probabilities.argmax()]
        return Prediction(label, by_label[label], by_label)
