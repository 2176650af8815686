"""The `nbgraph` command."""


def main() -> None:
    from nbgraph.cli.app import app

    app(prog_name="nbgraph")
