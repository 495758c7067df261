"""Damaged and odd copies of real files, and what hilum must make of any of them.

A trial is named by its specimen and a seed, and is the same each time. `benchmarks/fuzz.py` runs many.
"""

import copy
import csv
import gzip
import io
import json
import random
import shutil
import struct
import traceback
import warnings
import zlib
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import imagecodecs
import numpy as np
import openpyxl
import pydicom
import tifffile
from PIL import Image
from pydicom import uid
from pydicom.dataelem import RawDataElement

from hilum import HilumError
from hilum.data import read_manifest
from hilum.data.importing import import_labels
from hilum.film import FilmError, film_size, load
from hilum.film.save import png_chunk

NUMBERS = [0, 1, -1, 2, 3, 7, 8, 16, 32, 64, 255, 9999, 2**15, 2**16 - 1, 2**31 - 1, 2**32 - 1]
WORDS = [
    "",
    " ",
    "nan",
    "inf",
    "-inf",
    "1e308",
    "-1e308",
    "1e999",
    "1e-320",
    "0",
    "-1",
    "0.5",
    "1,5",
    "9" * 400,
]
WORDS += ["²", "٣", "\0", "a\0b", "\ud800", "x" * 5000, ".", "..", "/", "a/", "[]", "{}", '"', "=1+1", "a\nb"]
WORDS += [
    "[" * 3000,
    "[[1e999,0,1,1]]",
    "[[0,0,1e8,1e8]]",
    "[[0,0,1e-9,1e-9]]",
    '[{"0":1}]',
    "opacity 1 0 0 nan 1",
]
VALUES = [
    None,
    True,
    0,
    -1,
    1e-320,
    1e9,
    1e308,
    -1e308,
    10**400,
    float("nan"),
    float("inf"),
    [],
    {},
    [[]],
    [None],
]
VALUES += [[1, 2], [[0, 0, 1e308, 0, -1e308, 1e308]], [0, 0, 1e-9, 1e-9], {"a": {}}, *WORDS]
VALUES += [
    {"size": size, "counts": counts}
    for size in ([2, 2], [2.0, 2], [1e4, 1e4])
    for counts in ([1, 3], [1.5, 2.5], "o" * 9)
]
PIXEL_TAGS = [0x00280002, 0x00280004, 0x00280006, 0x00280008, 0x00280010, 0x00280011, 0x00280030]
PIXEL_TAGS += [*range(0x00280100, 0x00280104), 0x00280120, 0x00280121, *range(0x00281050, 0x00281054)]
PIXEL_TAGS += [0x00281056, 0x00283000, 0x00283010, 0x20500020, 0x00181600, 0x00181610, 0x00181620]
UNSHARED = {
    "vindr": "image_id,class_name,rad_id,x_min,y_min,x_max,y_max,width,height\n"
    "a,Lung Opacity,R1,1,2,30,40,99,99\na,Consolidation,R2,2,3,31,41,99,99\nb,No finding,R1,,,,,99,99\n",
    "cohen": "patientid,offset,sex,age,finding,view,modality,folder,filename\n"
    "2,0,M,65,COVID-19,PA,X-ray,images,a.png\n",
    "sheet": "image,xmin,ymin,xmax,ymax,label,patient_id\na.png,1,2,30,40,opacity,7\n",
}
"""Tables in the formats of which there is no real file."""


def write_films(shared, folder):
    """Small copies of the real DICOM files, with their headers, and of one film in every other encoding."""
    folder.mkdir()
    pixels = load(shared / "dicom/jpeg-baseline.dcm").pixels[::6, ::6][:80, :72]
    deep, plain = (pixels * 4095).astype(np.uint16), (pixels * 255).astype(np.uint8)
    frames = {
        uid.JPEGLosslessSV1: imagecodecs.ljpeg_encode(deep, bitspersample=12),
        uid.JPEGExtended12Bit: imagecodecs.jpeg8_encode(deep, bitspersample=12),
        uid.JPEGLSLossless: imagecodecs.jpegls_encode(deep),
        uid.JPEG2000Lossless: imagecodecs.jpeg2k_encode(deep, codecformat="j2k", bitspersample=12),
        uid.HTJ2KLossless: imagecodecs.htj2k_encode(deep),
        uid.UID("1.2.840.10008.1.2.4.110"): imagecodecs.jpegxl_encode(deep),
    }
    for path in sorted(path for path in (shared / "dicom").rglob("*") if path.is_file()):
        dataset = pydicom.dcmread(path, force=True)
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        del dataset.PixelData
        dataset.set_pixel_data(deep, "MONOCHROME2", 12, generate_instance_uid=False)
        dataset.save_as(folder / f"{path.stem}.dcm", enforce_file_format=True)
    dataset.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dataset.save_as(folder / "deflated.dcm")
    dataset.compress(uid.RLELossless, deep, encoding_plugin="pydicom", generate_instance_uid=False)
    dataset.save_as(folder / "rle.dcm")
    for number, (syntax, frame) in enumerate(frames.items()):
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.PixelData = pydicom.encaps.encapsulate([bytes(frame)])
        dataset.save_as(
            folder / f"compressed-{number}.dcm", implicit_vr=False, little_endian=True, force_encoding=True
        )
    for mode in ("L", "RGB", "P", "LA"):
        Image.fromarray(plain).convert(mode).save(folder / f"{mode}.png")
    Image.fromarray(deep).save(folder / "deep.png")
    Image.fromarray(plain).save(folder / "plain.jpg")
    Image.fromarray(plain).convert("RGB").save(folder / "progressive.jpg", progressive=True)
    for compression in ("none", "lzw", "zlib", "packbits", "jpeg", "jpeg2000"):
        tifffile.imwrite(folder / f"{compression}.tif", plain, compression=compression)
    tifffile.imwrite(folder / "tiled.tif", pixels, tile=(32, 32), compression="zlib", bigtiff=True)
    return sorted(folder.iterdir())


def write_labels(shared, folder):
    """The first rows of the real label files, each set in a folder with small films of the names in it."""
    shutil.copytree(shared / "formats", folder, copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    (folder / "manifest").mkdir()
    shutil.copyfile(shared / "films/films.csv", folder / "manifest/films.csv")
    for name, table in UNSHARED.items():
        (folder / name).mkdir()
        (folder / name / "labels.csv").write_text(table)
    for path in sorted(folder.rglob("*.csv*")):
        lines = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).splitlines(True)
        path.unlink()
        path.with_name(path.name.removesuffix(".gz")).write_bytes(b"".join(lines[:12]))
    images = list(csv.DictReader((folder / "siim/train_image_level.csv").read_text().splitlines()))
    header = (folder / "siim/train_study_level.csv").read_text().splitlines()[0]
    studies = [f"{image['StudyInstanceUID']}_study,0,1,0,0" for image in images]
    (folder / "siim/train_study_level.csv").write_text("\n".join([header, *studies]))
    coco = json.loads((folder / "cvat/coco.json").read_text())
    coco["annotations"], coco["images"] = (
        coco["annotations"][:2],
        coco["images"][: coco["annotations"][1]["image_id"]],
    )
    (folder / "cvat/coco.json").write_text(json.dumps(coco))
    via = json.loads((folder / "via2/via_export_json.json").read_text())
    films = [f"cvat/{image['file_name']}" for image in coco["images"]]
    films += [f"via2/{image['filename']}" for image in via.values()]
    films += [f"yolo/images/{path.stem}.png" for path in (folder / "yolo/labels").iterdir()]
    for name in [*films, "vindr/a.png", "sheet/a.png"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (700, 700) if name.startswith("via2") else (64, 48)).save(folder / name)
    manifest = (folder / "manifest/films.csv").read_text()
    (folder / "manifest/films.csv.gz").write_bytes(gzip.compress(manifest.encode(), mtime=0))
    book = openpyxl.Workbook()
    for row in csv.reader(manifest.splitlines()):
        book.active.append(row)
    book.save(folder / "manifest/films.xlsx")
    return sorted(path for path in folder.rglob("*.*") if path.suffix not in (".png", ".jpg", ".jpeg"))


def mutate(path, seed):
    chance, data = random.Random(f"{path.name} {seed}"), path.read_bytes()
    knowing = {".dcm": _element, ".png": _chunk, ".json": _node, ".csv": _cell, ".txt": _word, ".yaml": _word}
    change = knowing.get(path.suffix, _bytes) if chance.random() < 0.65 else _bytes
    return change(data, chance)


def _bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4, 16])):
        pixels = max(data.find(b"\xe0\x7f\x10\x00"), 0)
        start, length = chance.choice([(0, 300), (0, len(data)), (pixels, 200), (0, pixels or 1000)])
        at = min(start + chance.randrange(length + 1), len(data))
        match chance.choice(["byte"] * 5 + ["number"] * 5 + ["drop", "repeat", "cut"]):
            case "byte":
                data[at : at + 1] = chance.randbytes(1)
            case "number":
                size = chance.choice([1, 2, 4])
                number = chance.choice(NUMBERS) % 256**size
                data[at : at + size] = number.to_bytes(size, chance.choice(["big", "little"]))
            case "drop":
                del data[at : at + chance.randrange(40)]
            case "repeat":
                data[at:at] = data[at : at + chance.randrange(40)] * chance.choice([1, 2000])
            case "cut":
                del data[at:]
    return bytes(data)


def _element(data, chance):
    """A well-formed DICOM file with senseless values in the attributes that describe its pixels."""
    dataset = pydicom.dcmread(io.BytesIO(data))
    for tag in chance.sample(PIXEL_TAGS, chance.choice([1, 2, 4])):
        vr = pydicom.datadict.dictionary_VR(tag)[:2] if chance.random() < 0.9 else chance.choice(["LO", "US"])
        words = [*WORDS[:14], "MONOCHROME1", "PALETTE COLOR", "RGB", "SIGMOID", "CIRCULAR\\POLYGONAL"]
        count = chance.choice([1, 1, 1, 2, 6])
        if vr == "US":
            value = struct.pack(f"<{count}H", *(chance.choice(NUMBERS) % 2**16 for _ in range(count)))
        else:
            value = "\\".join(chance.choices(words, k=count)).encode()
        value += b" " * (len(value) % 2)
        dataset[tag] = RawDataElement(pydicom.tag.Tag(tag), vr, len(value), value, 0, False, True)
    with suppress(Exception):  # pydicom refuses to write some of these
        pydicom.dcmwrite(written := io.BytesIO(), dataset)
        return written.getvalue()
    return _bytes(data, chance)


def _chunk(data, chance):
    """A PNG with one chunk damaged or added, and its checksum right."""
    chunks, at = [], 8
    while at < len(data):
        length = int.from_bytes(data[at : at + 4])
        chunks.append([data[at + 4 : at + 8], data[at + 8 : at + 8 + length]])
        at += 12 + length
    extra = chance.choice([b"tRNS", b"eXIf", b"acTL", b"zTXt", b"iCCP", b"PLTE", b"IHDR"])
    body = chance.choice(
        [chunks[0][1], b"a\0\0" + zlib.compress(bytes(99)), b"MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"]
    )
    chunks[1:1] = [[extra, body]] * chance.randrange(2)
    victim = chance.choice(chunks)
    victim[1] = _bytes(victim[1], chance)
    return data[:8] + b"".join(png_chunk(*chunk) for chunk in chunks)


def _node(data, chance):
    """JSON with one value replaced, or one key missing."""
    document = json.loads(data)
    *way, last = chance.choice(list(_ways(document)))
    parent = reduce(getitem, way, document)
    if chance.random() < 0.1:
        del parent[last]
    else:
        parent[last] = copy.deepcopy(chance.choice(VALUES))
    return json.dumps(document).encode()


def _ways(node):
    children = (
        node.items() if isinstance(node, dict) else enumerate(node[:4]) if isinstance(node, list) else ()
    )
    for key, child in children:
        yield (key,)
        yield from ((key, *way) for way in _ways(child))


def _cell(data, chance):
    rows = [row for row in csv.reader(data.decode().splitlines()) if row]
    row = chance.choice(rows)
    at = chance.randrange(len(row))
    if row[at].startswith('{"'):
        row[at] = _node(row[at], chance).decode()
    else:
        row[at] = _word(row[at].encode(), chance).decode(errors="surrogatepass")
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue().encode(errors="surrogatepass")


def _word(data, chance):
    words = data.split(b" ")
    words[chance.randrange(len(words))] = chance.choice(WORDS).encode(errors="surrogatepass")
    return b" ".join(words)


def try_film(specimen, seed, scratch):
    """A mutant gives a valid film of the size that its header tells, or a plain reason. Says which."""
    (path := scratch / "mutant").write_bytes(mutate(specimen, seed))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        try:
            film = load(path, detail=[None, 16][seed % 2])
        except FilmError as error:
            assert not _is_greedy(error.__context__), "it asked for more memory than the cap"
            film = None
    for warning in caught:
        assert warning.category is UserWarning, f"{Path(warning.filename).name}:{warning.lineno} warns"
    if film is None:
        return False
    assert (film.pixels.dtype, film.pixels.ndim) == (np.float32, 2), "its pixels are of the wrong kind"
    assert 0 <= film.pixels.min() <= film.pixels.max() <= 1, "its pixels are not from 0 to 1"
    assert film_size(path) == (film.width, film.height), "its size is not the header's"
    return True


def _is_greedy(error):
    """Reading a false length from a short file only reserves memory, and touches none of it."""
    return (
        isinstance(error, MemoryError) and "read(" not in traceback.extract_tb(error.__traceback__)[-1].line
    )


def try_labels(specimen, seed, scratch):
    """A mutant is imported as a manifest that can be read again, or refused with a reason. Says which."""
    home = scratch / specimen.parents[specimen.parent.name == "labels"].name
    original = specimen.parents[specimen.parent.name == "labels"]
    if not home.exists():
        shutil.copytree(original, home)
    (path := home / specimen.relative_to(original)).write_bytes(mutate(specimen, seed))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            if home.name == "manifest":
                _use(read_manifest(path))
            import_labels([home if home.name == "yolo" else path], scratch / "imported.csv")
    except HilumError:
        return False
    finally:
        shutil.copyfile(specimen, path)
    _use(read_manifest(scratch / "imported.csv"))
    return True


def _use(manifest):
    for row in manifest:
        assert all(box.x0 < box.x1 and box.y0 < box.y1 for box in row.boxes or ())
        assert "\0" not in f"{row.path}{row.lung_mask}{row.opacity_mask}", "a path holds a null character"
