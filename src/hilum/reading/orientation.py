"""How a film was turned, mirrored or inverted before it was read."""

from collections.abc import Collection
from itertools import product

from pydantic import BaseModel, ConfigDict, Field

_TURNED = {1: "turned 90° anticlockwise", 2: "turned 180°", 3: "turned 90° clockwise"}


class Orientation(BaseModel):
    """What makes the stored film upright and bone bright.

    It is turned anticlockwise by `turns` right angles, as `np.rot90` does, and then `mirrored`.
    `header_overruled` says that the header asked for mirroring, and the heart's position spoke against it.
    """

    model_config = ConfigDict(frozen=True, extra="allow")

    turns: int = Field(default=0, ge=0, le=3)
    mirrored: bool = False
    inverted: bool = False
    header_overruled: bool = False

    def sentences(self) -> tuple[str, ...]:
        """A reading's `corrections`."""
        possible = (
            _TURNED.get(self.turns),
            self.inverted and "inverted from a negative",
            self.mirrored and "mirrored, as its header asks",
            self.header_overruled
            and "kept unmirrored against its header, since the heart lies as usual: check the sides",
        )
        return tuple(sentence for sentence in possible if sentence)


UPRIGHT = Orientation()


def orientation_with(corrections: Collection[str]) -> Orientation | None:
    """The orientation of a reading from hilum 0.4.0, which stored only the sentences."""
    every = (
        Orientation(turns=turns, inverted=inverted, mirrored=mirrored, header_overruled=overruled)
        for turns, inverted, mirrored, overruled in product(range(4), *[(False, True)] * 3)
    )
    return next((each for each in every if {*each.sentences()} == {*corrections}), None)
