"""Figure 6: how cells cover orientations and frequencies, with and without the square root."""

from matplotlib.figure import Figure

from experiments.experiment import finish, learn, parser, settings
from whatwhere_training.analysis.gabor import bulk_filters, fit_gabors
from whatwhere_training.analysis.pools import coverage, find_pools
from whatwhere_training.report import plots
from whatwhere_training.report.plots import COLOURS

NETWORK = {
    "crop": 32,
    "simple": {"field": 16, "period": 8, "density": 2, "alpha": 2.0, "steps": 800, "batch": 24},
    "complex": {
        "field": 16,
        "period": 16,
        "density": 0.5,
        "steps": 600,
        "batch": 8,
        "decoder_rate": 0.015,
        "encoder_rate": 0.006,
        "alpha_what": 0.1,
        "alpha_where": 0.1,
    },
}


def main() -> None:
    arguments = parser(__doc__).parse_args()
    figure = Figure(figsize=(10, 6.6), layout="constrained")
    numbers = {}
    for column, name in enumerate(("square-root", "no-square-root"), start=2):
        # The seed is the same, so both runs learn the same simple cells.
        network = learn(
            arguments, name, settings(NETWORK, {"complex": {"square_root": name == "square-root"}})
        )
        filters = bulk_filters(network.simple.decoder)
        gabors = fit_gabors(filters)
        if not numbers:
            polar = figure.add_subplot(2, 3, 1, projection="polar")
            plots.frequencies(polar, gabors.orientation, gabors.frequency, "simple cells", COLOURS["simple"])
            plots.mosaic(figure.add_subplot(2, 3, 4), filters, "filters")
            numbers["simple"] = coverage(gabors.orientation, gabors.frequency) | {
                "gabor_share": gabors.good_share
            }
        pools = find_pools(network.complex.what_decoder, network.settings.simple, gabors)
        polar = figure.add_subplot(2, 3, column, projection="polar")
        plots.frequencies(polar, pools.orientation, pools.frequency, f"what cells, {name}", COLOURS["what"])
        units = plots.evenly(len(pools.weights), 25)
        plots.line_plots(figure.add_subplot(2, 3, column + 3), pools, units, "pools", [COLOURS["what"]])
        numbers[name] = coverage(pools.orientation, pools.frequency)
        numbers[name]["median_agreement"] = float(pools.agreement.median())
    finish(arguments, "figure6", figure, numbers)


if __name__ == "__main__":
    main()
