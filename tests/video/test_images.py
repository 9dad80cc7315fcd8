import cv2
import numpy as np
import PIL.Image
import pytest

from tests.video.media import picture
from whatwhere import SourceError, video


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
def test_exif_orientation_is_applied(tmp_path, suffix):
    exif, path = PIL.Image.Exif(), tmp_path / f"a.{suffix}"
    exif[PIL.ExifTags.Base.Orientation] = 6
    PIL.Image.fromarray(picture(0)[..., ::-1]).save(path, exif=exif, quality=95)
    [frame] = video.read(path)
    assert np.abs(frame.image - np.rot90(picture(0), -1).astype(float)).mean() < 10


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_depth_and_opaque_alpha_change_nothing(tmp_path, dtype, channels):
    gray = picture(0)[..., 0]
    layers = np.dstack([gray, gray, gray, np.full_like(gray, 255)][:channels]).astype(dtype)
    cv2.imwrite(tmp_path / "a.png", layers * (np.iinfo(dtype).max // 255))
    np.testing.assert_array_equal(video.read_image(tmp_path / "a.png"), np.dstack(3 * [gray]))


def test_what_transparent_pixels_hide_stays_hidden(tmp_path):
    alpha = np.zeros((96, 128), np.uint8)
    alpha[:, :64] = 255
    cv2.imwrite(tmp_path / "a.png", np.dstack([picture(0), alpha]))
    image = video.read_image(tmp_path / "a.png")
    np.testing.assert_array_equal(image[:, :64], picture(0)[:, :64])
    assert (image[:, 64:] == 128).all()


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_an_animated_image_gives_every_frame(tmp_path, suffix):
    first, *rest = (PIL.Image.fromarray(picture(seed)) for seed in range(3))
    first.save(tmp_path / f"a.{suffix}", save_all=True, append_images=rest, duration=[100, 300, 100])
    assert [frame.time for frame in video.read(tmp_path / f"a.{suffix}")] == pytest.approx([0, 0.1, 0.4])


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("share", [0, 0.6])
@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "webp", "tiff"])
def test_a_truncated_image_is_refused(tmp_path, suffix, share):
    content = cv2.imencode(f".{suffix}", picture(0))[1]
    content[: int(len(content) * share)].tofile(tmp_path / f"cut.{suffix}")
    with pytest.raises(SourceError, match=f"cut.{suffix}"):
        video.read_image(tmp_path / f"cut.{suffix}")


def test_a_folder_is_a_clip_in_natural_order(tmp_path):
    for number, name in enumerate(["f1.png", "F2.PNG", "f10.png"]):
        cv2.imencode(".png", picture(number))[1].tofile(tmp_path / name)
    for stray in ("._f1.png", "Thumbs.db", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    frames = list(video.read(tmp_path))
    np.testing.assert_array_equal([frame.image for frame in frames], [picture(number) for number in range(3)])
    assert [frame.time for frame in frames] == [0, 0.04, 0.08]


def test_a_folder_without_images_is_refused(tmp_path):
    with pytest.raises(SourceError, match="no images"):
        list(video.read(tmp_path))


def test_find_walks_in_natural_order_past_strays_and_loops(tmp_path):
    wanted = ["2.mp4", "10.MOV", "day 9/a.JPG", "Day 10/b.mkv"]
    for name in [*wanted, ".trash/a.mp4", "._2.mp4", "@eaDir/a.jpg", "notes.txt", "app.ts"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("text")
    (tmp_path / "day 9" / "up").symlink_to(tmp_path)
    assert video.find([tmp_path]) == [tmp_path / name for name in wanted]
    with pytest.raises(SourceError, match="absent"):
        video.find([tmp_path / "absent"])
