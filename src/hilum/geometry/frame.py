"""Where a network's square input lies on a film, so that its findings can be carried back."""

from dataclasses import dataclass

import cv2
import numpy as np

from hilum.geometry.boxes import mirror_boxes

_LARGE = 2000  # pixels a side


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing: by area when shrinking, bilinearly when enlarging."""
    rows, columns = image.shape[:2]
    if min(rows, columns) >= max(4 * width, 4 * height, _LARGE) and rows % 2 == columns % 2 == 0:
        image = resize(image, columns // 2, rows // 2)  # OpenCV halves many times faster than it shrinks
    shrinks = width * height < rows * columns
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)


@dataclass(frozen=True)
class Frame:
    """The `crop` of a film of `width` by `height`, turned anticlockwise by `turns` right angles.

    If it is `mirrored`, left and right then change places. Coordinates in the frame run from 0 to 1, so they
    hold for an image of it at any resolution.
    """

    width: int
    height: int
    crop: tuple[int, int, int, int]
    turns: int = 0
    mirrored: bool = False

    def take(self, image: np.ndarray, size: int) -> np.ndarray:
        """The frame's part of an image that covers the whole film, at any resolution, as a square."""
        scale = np.tile([image.shape[1] / self.width, image.shape[0] / self.height], 2)
        x0, y0, x1, y1 = np.rint(np.multiply(self.crop, scale)).astype(int)
        x0, y0 = min(x0, image.shape[1] - 1), min(y0, image.shape[0] - 1)
        part = image[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)]
        return self.set_right(resize(part, size, size))

    def set_right(self, image: np.ndarray) -> np.ndarray:
        """An image turned and mirrored as the frame is, at its own size."""
        return np.ascontiguousarray(self._mirror(np.rot90(image, self.turns)))

    def put(self, image: np.ndarray) -> np.ndarray:
        """An image of the frame at the film's size, zero outside the crop."""
        x0, y0, x1, y1 = self.crop
        part = resize(np.ascontiguousarray(np.rot90(self._mirror(image), -self.turns)), x1 - x0, y1 - y0)
        if part.shape[:2] == (self.height, self.width):
            return part
        return cv2.copyMakeBorder(part, y0, self.height - y1, x0, self.width - x1, cv2.BORDER_CONSTANT)

    def take_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (n, 4) in the film's pixels, as boxes in the frame."""
        origin, extent = self._origin_and_extent()
        return self._mirror_boxes(_turn((boxes - origin) / extent, self.turns))

    def put_boxes(self, boxes: np.ndarray) -> np.ndarray:
        """Boxes (n, 4) in the frame, as boxes in the film's pixels."""
        origin, extent = self._origin_and_extent()
        return _turn(self._mirror_boxes(boxes), -self.turns) * extent + origin

    def _mirror(self, image: np.ndarray) -> np.ndarray:
        return image[:, ::-1] if self.mirrored else image

    def _mirror_boxes(self, boxes: np.ndarray) -> np.ndarray:
        return mirror_boxes(boxes) if self.mirrored else boxes

    def _origin_and_extent(self) -> tuple[np.ndarray, np.ndarray]:
        x0, y0, x1, y1 = self.crop
        return np.tile([x0, y0], 2), np.tile([x1 - x0, y1 - y0], 2)


def _turn(boxes: np.ndarray, turns: int) -> np.ndarray:
    for _ in range(turns % 4):
        x0, y0, x1, y1 = boxes.T
        boxes = np.stack([y0, 1 - x1, y1, 1 - x0], axis=1)
    return boxes
