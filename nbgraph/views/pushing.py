"""What `push` says."""

import time

from nbgraph.durations import duration
from nbgraph.session import Progress, Session, Shipment
from nbgraph.views.words import counted, listed, printable, size


def _announce(shipment: Shipment) -> None:
    width = max(map(len, shipment.sizes), default=0)
    lines = [f"to {shipment.destination}:" if shipment.sizes else f"nothing to send to {shipment.destination}"]
    lines += [f"  {node:<{width}}  {size(count)}" for node, count in shipment.sizes.items()]
    lines += [f"already there: {listed(shipment.there, 12)}"] if shipment.there else []
    by_reason: dict[str, list[str]] = {}
    for node, why in shipment.withheld.items():
        by_reason.setdefault(why, []).append(node)
    lines += [f"not sent: {listed(nodes, 12)} ({why})" for why, nodes in by_reason.items()]
    print("\n".join(map(printable, lines)), flush=True)


def push(session: Session, patience: float, can_overwrite: bool) -> None:
    """A log, where a line cannot be overwritten, gets one now and then."""
    began = shown = time.monotonic()

    def show(text: str, end: str) -> None:
        print(f"\r{text:<40}" if can_overwrite and shown > began else text, end=end, flush=True)

    def report(progress: Progress) -> None:
        nonlocal shown
        if time.monotonic() - shown > (0.2 if can_overwrite else 5):
            shown = time.monotonic()
            show(f"{size(progress.sent)} of {size(progress.total)}", "" if can_overwrite else "\n")

    if sizes := session.push(_announce, report, patience).sizes:
        took = duration(time.monotonic() - began)
        show(f"sent {size(sum(sizes.values()))} of {counted(len(sizes), 'node')} in {took}", "\n")
