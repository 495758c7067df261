"""Synthetic films on disk, with their masks and a manifest for training."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hilum.ct.chest import Chest, LesionMethod, Projection, check_size, prepare
from hilum.ct.loading import load_ct, load_labels
from hilum.ct.pose import Pose
from hilum.ct.volume import Volume
from hilum.data import Box, Row, read_manifest, write_manifest
from hilum.errors import HilumError
from hilum.film import save_image, save_mask
from hilum.geometry import box_area, box_intersection
from hilum.geometry.masks import bounds, pieces
from hilum.work import Progress, silent, threaded

_SPECK = 1e-5  # of a film: 10 pixels at 1024
_WHITE = 2**16 - 1
_RAW_LEVELS = 4096  # grey levels for each unit of optical depth


def project_ct(
    ct: Path | str,
    out: Path | str,
    *,
    mask: Path | str | None = None,
    mask_labels: Sequence[int] = (),
    lungs: Path | str | None = None,
    lung_labels: Sequence[int] = (),
    lesions: LesionMethod | None = None,
    poses: Sequence[Pose] = (Pose(),),
    size: int = 1024,
    seed: int = 0,
    series: int | None = None,
    patient: str | None = None,
    raw: bool = False,
    progress: Progress = silent,
) -> list[Row]:
    """Write a film for each pose into `out`, add them to its `films.csv`, and return the new rows.

    The options are those of `hilum ct project`. Files are named for the CT and the settings, so several
    CTs can share a folder, and a second run replaces only what the same run wrote.
    """
    if mask and lesions:
        raise HilumError("give a lesion mask or have lesions made, not both")
    if (mask_labels and not mask) or (lung_labels and not lungs):
        raise HilumError("labels were given without the mask that holds them")
    check_size(size)
    manifest = Path(out, "films.csv")
    _earlier_rows(manifest)  # refuses before the work, not after it

    progress("Preparing", 0, 2)
    volume = load_ct(ct, series=series, progress=progress)
    progress("Preparing", 1, 2)
    chest = prepare(
        volume,
        lungs=load_labels(lungs, volume, lung_labels) if lungs else None,
        lesions=load_labels(mask, volume, mask_labels) if mask else lesions,
        seed=seed,
        plain=raw,
    )
    progress("Preparing", 2, 2)
    scan = f"ct-{_fingerprint(volume)[:12]}"
    chosen = volume.series
    del volume
    place = chest.lesions and chest.lesions.corners.tolist()
    run = _fingerprint(chest.lungs, chest.lesions, place, lesions, list(poses), size, seed, raw)[:8]
    shared = {"patient": patient or scan, "series": chosen, **_chest_cells(chest, lesions)}

    def write(index: int) -> Row:
        projection = chest.project(poses[index], size=size, seed=(seed, index))
        files = _save(projection, manifest.parent, f"{scan}-{run}-{index:03}", raw)
        row = Row.of(files.pop("file"), **shared, **files, **_film_cells(projection))
        return replace(row, manifest=manifest)

    rows = []
    for row in threaded(write, range(len(poses))):
        rows.append(row)
        progress("Projecting", len(rows), len(poses))
    names = {row.path.name for row in rows}
    earlier = [row for row in _earlier_rows(manifest) if row.path.name not in names]
    write_manifest(manifest, earlier + rows)
    return rows


def _earlier_rows(manifest: Path) -> Sequence[Row]:
    rows = read_manifest(manifest).rows if manifest.exists() else []
    if not all(row.synthetic for row in rows):
        raise HilumError(f"{manifest} lists films that are not synthetic; write to another folder")
    return rows


def _fingerprint(*parts: object) -> str:
    """A name that tells nothing about the patient, as a file's name might."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Volume):
            for plane in part.voxels:
                digest.update(plane.tobytes())
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()


def _save(projection: Projection, folder: Path, name: str, raw: bool) -> dict[str, str]:
    """Write the film and its masks; their paths by column, relative to `folder`."""
    pixels = projection.optical_depth * (_RAW_LEVELS / _WHITE) if raw else projection.film.pixels
    files = {"file": f"films/{name}.png"}
    save_image(folder / files["file"], pixels, bits=16)
    for column, kind, mask in [
        ("lung_mask", "lungs", projection.lungs),
        ("opacity_mask", "opacity", projection.opacity),
    ]:
        if mask is not None:
            files[column] = f"masks/{name}.{kind}.png"
            save_mask(folder / files[column], mask)
    if projection.lesion_depth is not None:
        files["depth_mask"] = f"masks/{name}.depth.png"
        save_image(folder / files["depth_mask"], np.rint(projection.lesion_depth) / _WHITE, bits=16)
    return files


def _chest_cells(chest: Chest, method: LesionMethod | None) -> dict[str, object]:
    cells: dict[str, object] = {"source": "synthetic", "synthetic": 1, "split": "train", "frontal": 1}
    cells |= {"truncated": int(bool(chest.cut_sides)), "cut_sides": " ".join(chest.cut_sides)}
    if chest.lesions is not None:
        millilitres = chest.lesions.millilitres
        # Dense lung may as well be collapse or scar, so a threshold gives no diagnosis.
        pneumonia = None if method == "threshold" else int(millilitres > 0)
        cells |= {
            "pneumonia": pneumonia,
            "mask_origin": method or "projected",
            "lesion_ml": round(millilitres, 2),
        }
    return cells


def _film_cells(projection: Projection) -> dict[str, object]:
    pose, opacity = projection.beam.pose, projection.opacity
    return {
        "boxes": None if opacity is None else _boxes(opacity),
        "view": pose.view,
        "rotation": pose.rotation,
        "tilt": pose.tilt,
        "source_mm": pose.source_mm,
        "detector_mm": pose.detector_mm,
        "pixel_mm": round(projection.beam.pixel_mm, 5),
    }


def _boxes(mask: np.ndarray) -> list[Box]:
    """A box for each patch of the mask, but none for a speck or for a patch within another's box."""
    corners = np.reshape([bounds(piece) for piece in pieces(mask, mask.size * _SPECK)], (-1, 4))
    within = (box_intersection(corners, corners) == box_area(corners)[:, None]).sum(axis=1) > 1
    return [Box(*box) for box in corners[~within].tolist()]
