"""From a caller's frame to the smallest message that gives the same codes."""

from time import monotonic

from whatwhere.errors import Error
from whatwhere.frames import Size, prepare, working_shape
from whatwhere.rpc import images
from whatwhere.v1 import whatwhere_pb2 as pb
from whatwhere.video.frame import Frame


def check_pixel_format(pixel_format: str) -> str:
    if pixel_format not in images.PIXEL_FORMATS:
        raise Error(f"pixel_format must be one of {', '.join(images.PIXEL_FORMATS)}; got {pixel_format!r}")
    return pixel_format


class Packer:
    """Packs the frames of one source, numbering and timing them as `Stream.push` does."""

    def __init__(self, size: Size, pixel_format: str, max_pixels: int) -> None:
        self._size = size
        self._pixel_format = pixel_format
        self._max_pixels = max_pixels
        self._next_index = 0
        self._started: float | None = None

    def pack(self, item: object) -> pb.StreamRequest:
        """The message owns its bytes, so the caller may reuse its array."""
        now = monotonic()
        if self._started is None:
            self._started = now
        request = pb.StreamRequest()
        message = request.frame
        if isinstance(item, Frame):
            message.index, message.time = item.index, item.time
            message.reset, message.dropped = item.fresh, item.dropped
            self._pack_image(item.image, message)
        else:
            message.index, message.time = self._next_index, now - self._started
            self._pack_image(item, message)
        self._next_index = message.index + 1
        return request

    def _pack_image(self, item: object, message: pb.Frame) -> None:
        if isinstance(item, bytes | bytearray | memoryview):
            content = bytes(item)
            height, width = images.measure(content)
            rows, columns = working_shape(height, width, self._size)
            if len(content) <= min(height * width, rows * columns):
                message.encoded = content
                return
            image = images.decode(content, self._max_pixels)
        else:
            image = images.convert(item, self._pixel_format)
        height, width = image.shape[:2]
        enlarged = self._size != "native" and self._size > max(height, width)
        gray = prepare(image, "native" if enlarged else self._size)  # Enlarging is left to the server.
        message.source_height, message.source_width = height, width
        message.raw.format = pb.PIXEL_FORMAT_GRAY
        message.raw.height, message.raw.width = gray.shape
        message.raw.data = gray.tobytes()
