"""The demo's sample clip, and the picture of its codes."""

from collections.abc import Sequence

import cv2
import numpy as np

from whatwhere.codes import Codes, Floats, sheet
from whatwhere.frames import Image

SHOT = 20
"""Frames for each of the sample's two objects."""
_SIDE = 140
_SPEED = 2
_SHOWN = (10, 11, 12, 13, SHOT + 10)
_PANEL, _GAP, _LEFT, _TOP, _CAPTION = 190, 12, 190, 92, 34
_INK, _GRAY = (40, 40, 40), (115, 115, 115)


def sample() -> list[Image]:
    """A house slides across the frame, then a wheel."""
    house, wheel = np.full((2, _SIDE, _SIDE), 205, np.uint8)
    cv2.rectangle(house, (35, 66), (105, 116), 110, cv2.FILLED)
    cv2.fillPoly(house, [np.array([(25, 66), (70, 24), (115, 66)])], 45, cv2.LINE_AA)
    cv2.rectangle(house, (46, 84), (62, 116), 30, cv2.FILLED)
    cv2.rectangle(house, (76, 80), (95, 98), 245, cv2.FILLED)
    cv2.circle(wheel, (70, 70), 43, 45, 6, cv2.LINE_AA)
    for angle in np.arange(7) * 2 * np.pi / 7:
        tip = (round(70 + 43 * np.cos(angle)), round(70 + 43 * np.sin(angle)))
        cv2.line(wheel, (70, 70), tip, 70, 2, cv2.LINE_AA)
    return [
        np.roll(thing, _SPEED * (step - SHOT // 2), axis=1)
        for thing in (house, wheel)
        for step in range(SHOT)
    ]


def draw(frames: Sequence[Image], codes: Sequence[Codes]) -> Image:
    """Three rows (input, what, where) for a few frames of the sample."""
    row_height = _PANEL + _CAPTION
    page = np.full((_TOP + 3 * row_height, _LEFT + len(_SHOWN) * (_PANEL + _GAP), 3), 255, np.uint8)

    def write(text: str, x: int, y: int, scale: float = 0.5, colour: tuple[int, int, int] = _INK) -> None:
        cv2.putText(page, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)

    write("Two codes for each frame of a video. Each dot is one cell; bright means active.", 16, 36, 0.7)
    rows = {
        "input": ("a house slides right,", "then a wheel appears"),
        "what": ("steady while it moves,", "new for a new object"),
        "where": ("changes with every", "small step"),
    }
    for row, (name, explanation) in enumerate(rows.items()):
        top = _TOP + row * row_height
        write(name, 16, top + 76, 0.9)
        for line, text in enumerate(explanation):
            write(text, 16, top + 104 + 20 * line, 0.45, _GRAY)
        for column, index in enumerate(_SHOWN):
            left = _LEFT + column * (_PANEL + _GAP)
            if name == "input":
                panel = cv2.cvtColor(frames[index], cv2.COLOR_GRAY2BGR)
                moved = f"moved {_SPEED * column} pixels" if column else "first"
                write(moved if index < SHOT else "another object", left, top - 10)
            else:
                code, first = getattr(codes[index], name), getattr(codes[_SHOWN[0]], name)
                panel = _heat_map(code, first)
                if column:
                    write(
                        f"{np.corrcoef(code.ravel(), first.ravel())[0, 1]:.0%} like the first",
                        left,
                        top + _PANEL + 18,
                    )
            page[top : top + _PANEL, left : left + _PANEL] = cv2.resize(
                panel, (_PANEL, _PANEL), interpolation=cv2.INTER_NEAREST
            )
    return page


def _heat_map(code: Floats, reference: Floats) -> Image:
    levels = np.clip(sheet(code) / np.percentile(reference, 99.5), 0, 1) * 255
    return np.asarray(cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO), np.uint8)
