"""`hilum annotate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from hilum.cli.messages import say
from hilum.cli.options import Overwrite
from hilum.cli.progress import progress_bar


def annotate(
    films: Annotated[Path, typer.Argument(help="A manifest. It is not changed.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The new manifest.")],
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="The teacher; by default the shipped model. Repeat it for several."),
    ] = None,
    split: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A split to annotate; by default train, and films in no split."),
    ] = None,
    source: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A source to annotate; by default all.")
    ] = None,
    coarse: Annotated[
        str,
        typer.Option(
            metavar="keep|use|hide",
            help="Films with a person's untyped boxes, such as SIIM's: keep them as they are, use the boxes "
            "to bound the proposals, or hide them. The last two move them to the column coarse_boxes.",
        ),
    ] = "keep",
    splitting: Annotated[
        bool,
        typer.Option(
            help="Shape boxes as the paper does: tight to the lung, split into pieces of at most a sixth of "
            "the lung field, and clear of text and cables. They then seldom match a radiologist's."
        ),
    ] = False,
    teacher_types: Annotated[
        bool | None,
        typer.Option(
            help="Take each box's type from the teacher, or from its brightness. By default the "
            "teacher's types are used unless they were no better than chance on its validation films."
        ),
    ] = None,
    min_score: Annotated[float, typer.Option(help="Ignore the teacher's boxes that score less.")] = 0.05,
    overlap: Annotated[
        float,
        typer.Option(
            help="A proposal covers the area where the count of overlapping boxes is at least this share of "
            "its peak. A higher value gives smaller boxes."
        ),
    ] = 0.5,
    pictures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw each film's three stages into this folder.")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Propose typed boxes of pneumonia for films that lack them. Exits 1 if a film could not be read."""
    from hilum.annotation import AnnotationSettings
    from hilum.annotation.rows import NOTE
    from hilum.workflows.annotate import annotate_manifest, summary

    settings = AnnotationSettings(
        splits=tuple(split or ()),
        sources=tuple(source or ()),
        coarse=coarse,
        splitting=splitting,
        teacher_types=teacher_types,
        min_score=min_score,
        overlap=overlap,
    )
    with progress_bar() as progress:
        result = annotate_manifest(
            films, out, model, settings, pictures=pictures, overwrite=overwrite, progress=progress
        )
    for row in result.unreadable:
        print(f"row {row.line}, {row.file!r}: {row.label(NOTE)}", file=sys.stderr)
    say("\n".join([*summary(result), f"Wrote {out}"]))
    raise typer.Exit(1 if result.unreadable else 0)
