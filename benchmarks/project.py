"""`hilum ct project`: speed and accuracy beside plastimatch and nanodrr, memory, and the lungs on its films.

    python benchmarks/project.py ../shared/ct/lidc-0001.nii.gz [MORE_CTS...] [--only speed|memory|lungs]

Needs the `ct` and `bench` extras, and plastimatch from Debian. Speed and memory use the first CT.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from hilum.ct import Beam, Pose, line_integrals, load_ct, prepare, sweep
from hilum.parallel import cores, threaded
from hilum.reading import Reader

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from ct.phantoms import CHEST, as_image, exact, rms_error, voxelise

POSES = sweep(8)


def lps(vector):
    return np.array([vector[2], vector[1], -vector[0]])


def hilum_projector(volume):
    def project(beams):
        start = time.perf_counter()
        images = list(threaded(lambda beam: line_integrals(volume, beam), beams))
        return images, time.perf_counter() - start

    return project


def plastimatch_projector(volume, folder):
    """Its exact ray tracer, on all cores. Start-up and loading are timed with a 2 px film, and taken off."""
    sitk.WriteImage(as_image(volume.holding(volume.voxels.astype(np.float32))), folder / "volume.mha")

    def run(beam, size):
        to_source, _, down = beam.pose.axes()
        options = {
            "--nrm": lps(to_source),
            "--vup": lps(-down),
            "--isocenter": lps(beam.aim),
            "--sad": [beam.pose.source_mm],
            "--sid": [beam.pose.source_mm + beam.pose.detector_mm],
            "--dim": [size] * 2,
            "--detector-size": [beam.width * beam.pixel_mm] * 2,
        }
        command = [
            "plastimatch",
            "drr",
            "-t",
            "raw",
            "-P",
            "none",
            "-O",
            folder / "drr",
            folder / "volume.mha",
        ]
        command += [word for name, values in options.items() for word in (name, " ".join(map(str, values)))]
        start = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    def project(beams):
        images, seconds = [], 0.0
        for beam in beams:
            seconds += -run(beam, 2) + run(beam, beam.width)
            image = 10 * np.fromfile(folder / "drr0000.raw", np.float32).reshape(beam.height, -1)  # from cm
            images.append(image[:, ::-1] if beam.pose.view == "PA" else image)
        return images, seconds

    return project


def nanodrr_projector(volume, samples):
    """A band of rows at a time, since a whole film needs gigabytes; a band for each core's batch entry."""
    import torch
    from nanodrr.data import Subject
    from nanodrr.drr import render
    from torchio import ScalarImage

    affine = np.vstack([np.c_[np.diag(volume.spacing), volume.origin], (0, 0, 0, 1)])
    tensor = torch.from_numpy(volume.voxels.astype(np.float32)).permute(2, 1, 0)[None]
    subject = Subject.from_images(
        ScalarImage(tensor=tensor, affine=affine[:, [2, 1, 0, 3]]), convert_to_mu=False
    )
    batch, rows = cores(), 2

    def view(beam):
        grid = np.stack(
            [*np.meshgrid(range(beam.width), range(beam.height)), np.ones((beam.height, beam.width))], -1
        )
        targets = torch.from_numpy(grid @ beam.rays.T + beam.source).float().reshape(-1, rows * beam.width, 3)
        source = torch.from_numpy(beam.source).float()
        start = time.perf_counter()
        with torch.inference_mode():
            bands = [
                render(
                    *(subject, None, torch.eye(4).expand(len(band), 4, 4), None, rows, beam.width, samples),
                    src=source.expand(len(band), 1, 3),
                    tgt=band,
                )
                for band in targets.split(batch)
            ]
        return torch.cat(bands).reshape(beam.height, -1).numpy(), time.perf_counter() - start

    def project(beams):
        images, seconds = zip(*map(view, beams), strict=True)
        return images, sum(seconds)

    return project


def worst_phantom_error(project):
    beams = [Beam(pose, np.zeros(3), 256, 256, 1.7) for pose in POSES[:4]]
    return max(
        rms_error(image, exact(CHEST, beam)) for image, beam in zip(project(beams)[0], beams, strict=True)
    )


def speed(path, folder):
    """The same cropped volume and the same 1024 × 1024 beams for all, after one film to warm up."""
    chest = prepare(load_ct(path))
    beams = [chest.beam(pose, 1024) for pose in POSES]
    beams = [Beam(beam.pose, beam.aim, 1024, 1024, beam.pixel_mm) for beam in beams]
    phantom = voxelise(CHEST, spacing=chest.attenuation.spacing, half_extent=(160, 115, 165))
    tries = (32, 48, 64, 96, 128, 192, 256)
    samples = next((n for n in tries if worst_phantom_error(nanodrr_projector(phantom, n)) < 0.01), 500)
    projectors = {
        "hilum": hilum_projector,
        "plastimatch": lambda volume: plastimatch_projector(volume, folder),
        f"nanodrr, {samples} samples a ray": lambda volume: nanodrr_projector(volume, samples),
    }
    print(f"\n{len(beams)} films of 1024 px on {cores()} cores\n")
    print("| Projector | ms a film | Times hilum's | Worst RMS error, phantom | RMS from hilum's, CT |")
    print("| --- | ---: | ---: | ---: | ---: |")
    ours = None
    for name, projector in projectors.items():
        error = worst_phantom_error(projector(phantom))
        project = projector(chest.attenuation)
        project(beams[:1])
        images, seconds = project(beams)
        ours = ours or (images, seconds)
        apart = rms_error(np.array(images), np.array(ours[0]))
        speeds = f"{1000 * seconds / len(beams):.0f} | {seconds / ours[1]:.1f}"
        print(f"| {name} | {speeds} | {error:.2%} | {apart:.2%} |")


def measured(*arguments):
    """Seconds and peak resident MB of a Python process, started by a small one lest it inherit our peak."""
    launcher = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    kilobytes = subprocess.check_output(
        [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    )
    return time.perf_counter() - start, int(kilobytes) * 1024 / 1e6


def memory(path, folder):
    """The whole command, with simulated lesions or two masks, on the CT and on a copy with 1,000 slices."""
    ct = load_ct(path)
    thin = np.linspace(0, len(ct.voxels) - 1, 1000).round().astype(int)
    image = as_image(ct.holding(ct.voxels[thin]))
    image.SetSpacing((ct.spacing[::-1] * (1, 1, len(ct.voxels) / 1000)).tolist())
    sitk.WriteImage(image, folder / "thin.nii")
    chest = prepare(ct, lesions="simulated")
    for name, mask in [("lesions", chest.lesions), ("lungs", chest.lungs.holding(chest.lungs.voxels > 0.5))]:
        on_grid = sitk.Resample(as_image(mask), as_image(ct), interpolator=sitk.sitkNearestNeighbor)
        sitk.WriteImage(sitk.Cast(on_grid, sitk.sitkFloat32), folder / f"{name}.nii.gz")
    simulated = ["--lesions", "simulated"]
    given = ["--mask", folder / "lesions.nii.gz", "--lungs", folder / "lungs.nii.gz"]
    libraries = measured("-c", "import SimpleITK, hilum.cli, hilum.ct")[1]
    print(f"\nThe command with {len(POSES)} films; Python and its libraries take {libraries:.0f} MB\n")
    print("| Slices | Lesions | Seconds | Peak MB | Times the float32 volume | Without the libraries |")
    print("| ---: | --- | ---: | ---: | ---: | ---: |")
    runs = [
        (path, len(ct.voxels), simulated),
        (path, len(ct.voxels), given),
        (folder / "thin.nii", 1000, simulated),
    ]
    for file, slices, lesions in runs:
        options = [*lesions, "--sweep", len(POSES), "--out", folder / "films"]
        seconds, peak = measured("-m", "hilum", "ct", "project", file, *options)
        size = slices * ct.voxels[0].size * 4 / 1e6
        own = (peak - libraries) / size
        kind = "simulated" if lesions is simulated else "given, with lungs"
        print(f"| {slices} | {kind} | {seconds:.1f} | {peak:.0f} | {peak / size:.2f} | {own:.2f} |")


def lungs(paths, model):
    """Dice of the model's lungs with the projected lung that the heart and diaphragm leave in view."""
    reader = Reader(model)
    print(f"\nLungs found by {reader.name}, on a straight PA film and {len(POSES)} of the sweep\n")
    print("| CT | Accepted | Dice, straight PA | Mean | Worst |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for path in paths:
        projections = list(threaded(prepare(load_ct(path)).project, [Pose(), *POSES]))
        readings = list(reader.read_many(projection.film for projection in projections))
        dice = [
            0
            if found.lungs is None
            else 2 * (found.lungs & true.lungs).sum() / (found.lungs.sum() + true.lungs.sum())
            for found, true in zip(readings, projections, strict=True)
        ]
        accepted = f"{sum(reading.status == 'ok' for reading in readings)} of {len(readings)}"
        print(f"| {path.name} | {accepted} | {dice[0]:.3f} | {np.mean(dice):.3f} | {min(dice):.3f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cts", nargs="+", type=Path)
    parser.add_argument("--only", choices=["speed", "memory", "lungs"])
    parser.add_argument("--model", type=Path, help="by default the shipped one")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.only in (None, "speed"):
            speed(given.cts[0], Path(folder))
        if given.only in (None, "memory"):
            memory(given.cts[0], Path(folder))
    if given.only in (None, "lungs"):
        lungs(given.cts, given.model)


if __name__ == "__main__":
    main()
