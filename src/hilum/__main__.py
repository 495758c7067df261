"""Where the `hilum` command begins."""

import sys


def main() -> None:
    if sys.argv[1:2] == ["read"] and "--help" not in sys.argv:
        from hilum.parallel.processes import warm_up

        # Before anything else is imported, so that the first worker gets ready on another core meanwhile.
        warm_up("hilum.workflows.read.film_files", "onnxruntime", "pydicom")
    from hilum import cli

    cli.main()


if __name__ == "__main__":
    main()
