"""`hilum serve`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from hilum.cli.messages import with_flags


def _option(panel: str, metavar: str | None, help: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel, **more)


_NODE, _WEB, _SAFETY, _STORE = "DICOM node", "Web app", "Access from other machines", "Reading and keeping"
_PORTS = {"min": 0, "max": 65535}
Words = list[str] | None


def serve(
    data: Annotated[Path, typer.Option(metavar="DIR", help="The service's own folder; made if need be.")],
    dicom_port: Annotated[int, _option(_NODE, "N", "0 takes any free port.", **_PORTS)] = 11112,
    ae_title: Annotated[str, _option(_NODE, "AET", "The node's AE title.")] = "HILUM",
    send_to: Annotated[Words, _option(_NODE, "AET@HOST:PORT|URL", "Where results go; repeatable.")] = None,
    token_file: Annotated[
        list[Path] | None, _option(_NODE, "FILE", "A bearer token; one for each DICOMweb --send-to.")
    ] = None,
    results: Annotated[
        Words, _option(_NODE, "A,B", "Send only these of: capture, presentation, segmentation, report.")
    ] = None,
    body_part: Annotated[Words, _option(_NODE, "A,B", "Skip films of other body parts, as in CHEST.")] = None,
    view: Annotated[Words, _option(_NODE, "A,B", "Skip films of other views, as in PA,AP.")] = None,
    modality: Annotated[Words, _option(_NODE, "A,B", "Skip films of other modalities, as in CR,DX.")] = None,
    port: Annotated[int, _option(_WEB, "N", "0 takes any free port.", **_PORTS)] = 8420,
    review: Annotated[Path | None, _option(_WEB, "CSV", "A manifest whose films are to be reviewed.")] = None,
    blinded: Annotated[bool, _option(_WEB, None, "A reader study: show no findings.", "--blinded")] = False,
    host: Annotated[
        str, _option(_SAFETY, "ADDRESS", "Any but loopback needs users or a secret, and --caller.")
    ] = "127.0.0.1",
    secret_file: Annotated[
        Path | None, _option(_SAFETY, "FILE", "Holds the programs' secret; or set HILUM_SECRET.")
    ] = None,
    caller: Annotated[Words, _option(_SAFETY, "AET[@HOST]", "May store films; repeatable.")] = None,
    host_name: Annotated[Words, _option(_SAFETY, "A,B", "The names by which browsers reach it.")] = None,
    tls_cert: Annotated[Path | None, _option(_SAFETY, "PEM", "Turns on TLS for both ports.")] = None,
    tls_key: Annotated[Path | None, _option(_SAFETY, "PEM", "The certificate's key.")] = None,
    tls_ca: Annotated[
        Path | None, _option(_SAFETY, "PEM", "DICOM peers need a certificate of this CA.")
    ] = None,
    send_tls: Annotated[bool, _option(_SAFETY, None, "Use TLS to --send-to.", "--send-tls")] = False,
    model: Annotated[Words, _option(_STORE, "DIR", "In place of the shipped one; repeatable.")] = None,
    workers: Annotated[
        int | None, _option(_STORE, "N", "Films read at once; one a core, up to 4.", min=1)
    ] = None,
    webhook: Annotated[
        str | None,
        _option(_STORE, "URL", "Called for each film with a positive finding.", envvar="HILUM_WEBHOOK"),
    ] = None,
    keep_days: Annotated[
        float | None, _option(_STORE, "DAYS", "Delete films this long after arrival.")
    ] = None,
    min_free: Annotated[int, _option(_STORE, "MB", "Refuse films when less disk is free.", min=0)] = 500,
) -> None:
    """Run a DICOM node that reads what it is sent, with a worklist and a review page in the browser."""
    from hilum.pacs.peer import Peer, destinations
    from hilum.service.settings import MEGABYTE, RESULT_KINDS, Rules, Settings, listed, login_secret

    settings = Settings(
        data=data,
        host=host,
        port=port,
        secret=login_secret(secret_file),
        host_names=listed(host_name),
        tls_cert=tls_cert,
        tls_key=tls_key,
        tls_ca=tls_ca,
        min_free=min_free * MEGABYTE,
        keep_days=keep_days,
        dicom_port=dicom_port,
        ae_title=ae_title.strip(),
        callers=tuple(map(Peer.parse, listed(caller, str))),
        rules=Rules(listed(body_part, str.upper), listed(view, str.upper), listed(modality, str.upper)),
        send_to=destinations(send_to or (), token_file or ()),
        send_tls=send_tls,
        results=listed(results) if results else RESULT_KINDS,
        webhook=webhook,
        models=tuple(model or ()),
        workers=workers,
        review=review,
        blinded=blinded,
    )
    from hilum.service.run import serve as run

    run(settings, lambda text: typer.echo(with_flags(text)))
