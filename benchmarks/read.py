"""hilum beside TorchXRayVision, from files to results, on the same cores.

    python benchmarks/read.py ../shared/films/rsna [--quick] [--model DIR]

The folder holds 1024 px DICOM films; the 3000 px films are enlarged from them. hilum writes whole readings
and masks, and its time includes opening its model. TorchXRayVision only computes, with random weights, its
own loader and resizer on a thread per core, in batches of 16. Each measurement has a process to itself,
and starts after imports, those of hilum's workers too, and a film or two to warm up.
The peer opens JPEG lossless only after `pip install python-gdcm`.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import psutil

from hilum.parallel import cores, threaded

LARGE = ("raw", "JPEG lossless", "JPEG 2000")

PEER_ONE_FILM = """
import sys, torch, torchxrayvision as xrv
film = xrv.datasets.XRayResizer(224)(xrv.datasets.XRayCenterCrop()(xrv.utils.load_image(sys.argv[1])))
with torch.inference_mode():
    xrv.models.DenseNet().eval()(torch.from_numpy(film)[None])
"""


def apart(function, *arguments):
    """Call a function in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def measure(work, films, warm=1, workers=0):
    """Films a second, and in MB the process's peak memory plus its workers', each taken as the largest's."""
    work(films[:warm])
    start = time.perf_counter()
    work(films)
    speed = len(films) / (time.perf_counter() - start)
    for worker in psutil.Process().children():  # only one that has ended is counted
        worker.kill()
        worker.wait()
    own, largest = (
        resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    peak = own + workers * largest
    return speed, peak / (1e6 if sys.platform == "darwin" else 1e3)


def time_hilum(films, out, model):
    from hilum import read_batch

    def work(films):
        run = read_batch(films, out, model=model, workers=cores())
        assert run.read == len(films), f"not every film got a whole reading: {run.counts}"

    return measure(work, films, 2 * cores(), cores())


def time_peer(films, segments=False, engine="skimage"):
    import numpy as np
    import torch
    import torchxrayvision as xrv
    from torchxrayvision.baseline_models.chestx_det import PSPNet, pspnet

    warnings.simplefilter("ignore")
    torch.set_num_threads(cores())
    networks = {224: xrv.models.DenseNet().eval()}
    if segments:  # PSPNet's constructor downloads weights, so its network is built bare
        segmenter = pspnet(len(PSPNet.targets)).eval()
        networks[512] = lambda batch: segmenter(batch.repeat(1, 3, 1, 1) / 1024)

    def prepare(film):
        image = xrv.datasets.XRayCenterCrop()(xrv.utils.load_image(film))
        return {size: xrv.datasets.XRayResizer(size, engine)(image) for size in networks}

    @torch.inference_mode()
    def work(films):
        prepared = threaded(prepare, films)
        while batch := list(islice(prepared, 16)):
            for size, network in networks.items():
                network(torch.from_numpy(np.stack([images[size] for images in batch])))

    return measure(work, films)


def write_large(film, folder):
    """A film at 3000 px, in 12 of 16 bits with a detector's noise, in each of the `LARGE` encodings."""
    import cv2
    import imagecodecs
    import numpy as np
    import pydicom
    from pydicom import uid

    dataset = pydicom.dcmread(film)
    enlarged = cv2.resize(dataset.pixel_array.astype(np.float32) * 16, (3000, 3000))
    pixels = np.random.default_rng(0).normal(enlarged, 8).clip(0, 4095).astype(np.uint16)
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    del dataset.PixelData
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12)
    dataset.save_as(folder / "raw.dcm")
    for name, syntax, frame in (
        ("JPEG lossless", uid.JPEGLosslessSV1, imagecodecs.ljpeg_encode(pixels, bitspersample=12)),
        (
            "JPEG 2000",
            uid.JPEG2000Lossless,
            imagecodecs.jpeg2k_encode(pixels, codecformat="j2k", reversible=True, bitspersample=12),
        ),
    ):
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = pydicom.encaps.encapsulate([frame])
        dataset.save_as(folder / f"{name}.dcm")


def links(films, count, folder):
    """`count` paths to the films, each of its own name."""
    folder.mkdir()
    paths = [folder / f"{number}.dcm" for number in range(count)]
    for path, film in zip(paths, cycle(films)):
        path.symlink_to(film.resolve())
    return paths


def seconds(repeats, *arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)
        return time.perf_counter() - start

    return median(once() for _ in range(repeats))


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def compare(work, ours, *peer):
    """Time the peer and print a row. pydicom raises RuntimeError if it has no decoder for a film."""
    mine = f"{ours[0]:.1f} films/s, {ours[1]:.0f} MB"
    try:
        speed, memory = apart(time_peer, *peer)
    except RuntimeError as error:
        row(work, mine, f"fails: {str(error).splitlines()[0]}", "")
    else:
        row(work, mine, f"{speed:.2f} films/s, {memory:.0f} MB", f"{ours[0] / speed:.1f}")


def main(folder, quick, model, scratch):
    films, out = sorted(folder.glob("*.dcm")), scratch / "out"
    if not films:
        sys.exit(f"{folder} has no .dcm file")
    few, many, repeats = (2, 4, 1) if quick else (8, 240, 3)
    row(f"Work, on {cores()} cores", "hilum", "TorchXRayVision", "Times as fast")
    row(*["---"] * 4)

    batch = links(films, many, scratch / "batch")
    ours = apart(time_hilum, batch, out, model)
    compare("1024 px DICOM, against DenseNet121-224", ours, batch[: 8 * few])
    compare("The same, with the peer's optional OpenCV resizer", ours, batch[: 8 * few], False, "cv2")
    compare("The same, against DenseNet121-224 and PSPNet", ours, batch[: few // 2], True)

    apart(write_large, films[0], scratch)
    for name in LARGE:
        batch = links([scratch / f"{name}.dcm"], many // 4, scratch / name)
        compare(f"3000 px 16-bit DICOM, {name}", apart(time_hilum, batch, out, model), batch[: 2 * few])

    cold = seconds(repeats, "-m", "hilum", "read", films[0], "--out", out, "--model", model)
    peer = seconds(repeats, "-c", PEER_ONE_FILM, films[0])
    row("One film from a cold start", f"{cold:.2f} s", f"{peer:.2f} s", f"{peer / cold:.1f}")
    row("`hilum --help`", f"{seconds(repeats, '-m', 'hilum', '--help'):.2f} s", "", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="a few films, only to see that it runs")
    parser.add_argument("--model", default="default", help="a model's folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options.folder, options.quick, options.model, Path(scratch))
