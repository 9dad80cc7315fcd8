"""Figure 1: locally connected filters are Gabor functions, and better centred than patch-trained ones."""

from experiments.experiment import finish, learn, paper_model, parser, settings
from whatwhere_training.analysis.gabor import bulk_filters, fit_gabors
from whatwhere_training.report import plots

CONTROLS = {
    "patches": {"simple": {"patches": True}},
    # Filters usually start under a centred envelope, and those of patches do not. This one starts as they do.
    "flat-start": {"simple": {"envelope": 100}},
}


def main() -> None:
    arguments = parser(__doc__, run=True).parse_args()
    networks = {name: learn(arguments, name, settings(changes)) for name, changes in CONTROLS.items()}
    networks["paper"] = paper_model(arguments)
    figure, row = plots.panels(3, height=3.6)
    numbers = {}
    for axes, (name, network) in zip(row, networks.items(), strict=True):
        filters = bulk_filters(network.simple.decoder)
        plots.mosaic(axes, filters, name, most=12)
        gabors = fit_gabors(filters)
        numbers[name] = {
            "gabor_share": gabors.good_share,
            "median_r_squared": float(gabors.r_squared.median()),
            "encoder_gabor_share": fit_gabors(bulk_filters(network.simple.encoder.layer)).good_share,
            "mean_pixels_off_centre": float(gabors.off_centre[gabors.good].mean()),
        }
    finish(arguments, "figure1", figure, numbers)


if __name__ == "__main__":
    main()
