"""The `nbgraph` command."""

import sys


def main() -> None:
    _import_nbformat_quickly()
    from nbgraph.cli.app import app

    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    app(prog_name="nbgraph")


def _import_nbformat_quickly() -> None:
    """Beside JupyterLab, jsonschema spends a second building a grammar of IRIs that no notebook needs."""
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    import nbformat  # noqa: F401

    # A notebook that imports jsonschema itself gets the whole of it.
    for name in [name for name in sys.modules if name.partition(".")[0] in ("jsonschema", "rfc3987_syntax")]:
        del sys.modules[name]
