"""Figure 5: what cells answer an edge over more positions than simple cells do, and as few orientations."""

from typing import Any

from experiments.experiment import finish, paper_model, parser
from whatwhere_training.analysis.edges import edge_tuning
from whatwhere_training.analysis.gabor import bulk_filters, fit_gabors
from whatwhere_training.analysis.pools import find_pools
from whatwhere_training.report import plots

MEASURES = ("position_range", "positions_answered", "orientation_range")


def main() -> None:
    arguments = parser(__doc__, run=True).parse_args()
    network = paper_model(arguments)
    tunings = dict(zip(("simple", "what"), edge_tuning(network), strict=True))
    chosen = {kind: plots.typical_cells(tuning, 4) for kind, tuning in tunings.items()}
    simple, what = (tunings[kind].units[cells] for kind, cells in chosen.items())
    filters = bulk_filters(network.simple.decoder)
    pools = find_pools(network.complex.what_decoder, network.settings.simple, fit_gabors(filters))

    figure, (a, b, c, d) = plots.panels(4, width=13, height=3.4)
    c.sharex(a)
    plots.edge_responses(a, tunings["simple"], chosen["simple"], "(a) simple cells")
    plots.mosaic(b, filters[simple], "(b) their filters")
    plots.edge_responses(c, tunings["what"], chosen["what"], "(c) what cells")
    plots.line_plots(d, pools, what.tolist(), "(d) their pools", [f"C{number}" for number in range(4)])

    numbers: dict[str, Any] = {
        kind: {"cells": len(tuning.units)} | {name: float(getattr(tuning, name).mean()) for name in MEASURES}
        for kind, tuning in tunings.items()
    }
    numbers["ratio"] = {name: numbers["what"][name] / numbers["simple"][name] for name in MEASURES}
    finish(arguments, "figure5", figure, numbers)


if __name__ == "__main__":
    main()
