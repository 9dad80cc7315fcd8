"""Figure 2: group sparsity orders the simple cells into orientation maps with pinwheels."""

import torch

from experiments.experiment import finish, learn, parser, settings
from whatwhere_training.analysis.gabor import bulk_filters, fit_gabors
from whatwhere_training.analysis.maps import neighbour_difference, pinwheels
from whatwhere_training.report import plots

POOLED = {"simple": {"group_sigma": 1.5, "alpha": 0.35, "batch": 32, "decoder_rate": 0.04}}
# The complex layer is not trained, so it is kept small.
NETWORKS = {
    "periodic": {
        "crop": 40,
        "simple": {"field": 15, "period": 20, "density": 2, "steps": 1000},
        "complex": {"period": 40, "field": 2},
    },
    "non-periodic": {
        "crop": 100,
        "simple": {"field": 20, "period": 100, "steps": 1800},
        "complex": {"period": 100, "field": 2},
    },
}


def main() -> None:
    arguments = parser(__doc__).parse_args()
    figure, (first, *row) = plots.panels(3, width=13, height=4.2)
    numbers = {}
    for axes, (name, changes) in zip(row, NETWORKS.items(), strict=True):
        network = learn(arguments, name, settings(POOLED, changes))
        periodic, cells = network.settings.periodic, network.settings.simple.cells
        filters = bulk_filters(network.simple.decoder)
        gabors = fit_gabors(filters)
        grid = gabors.orientation.view(cells, cells)
        shuffled = gabors.orientation[torch.randperm(cells**2, generator=torch.manual_seed(0))].view_as(grid)
        windings = pinwheels(grid, periodic=periodic)
        if periodic:
            plots.mosaic(first, filters, "periodic: filters", most=24)
        plots.orientation_map(axes, grid, windings, name)
        numbers[name] = {
            "gabor_share": gabors.good_share,
            "neighbour_degrees": neighbour_difference(grid, periodic=periodic),
            "neighbour_degrees_shuffled": neighbour_difference(shuffled, periodic=periodic),
            "pinwheels_each_way": [int((windings == sign).sum()) for sign in (1, -1)],
            "pinwheels_unsmoothed": int(pinwheels(grid, periodic=periodic, smoothing=0).count_nonzero()),
            "pinwheels_shuffled": int(pinwheels(shuffled, periodic=periodic).count_nonzero()),
        }
    finish(arguments, "figure2", figure, numbers)


if __name__ == "__main__":
    main()
