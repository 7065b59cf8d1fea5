"""Every table and figure of Section IV, as data. Values under `paper` are copied from its tables."""

from dataclasses import dataclass, field
from typing import Literal

from gammabm.paper.design import RBMS, Design, thresholded
from gammabm.paper.lab import Spec


@dataclass(frozen=True)
class Entry:
    """A row of a table, or a point of the figure's series `name`.

    With `over`, each score is divided by the score of that run.
    """

    name: str
    spec: Spec
    x: float | None = None
    paper: dict[str, float] = field(default_factory=dict)
    over: Spec | None = None


@dataclass(frozen=True)
class Part:
    label: str
    caption: str
    form: Literal["table", "curves", "history", "linear spectrograms", "log spectrograms", "histogram"]
    metrics: tuple[str, ...]
    entries: list[Entry]
    x_label: str = "hidden units"
    references: tuple[Spec, ...] = ()
    """Runs that its claims compare with, but that it does not show."""

    @property
    def specs(self) -> list[Spec]:
        shown = (spec for entry in self.entries for spec in (entry.spec, entry.over) if spec)
        return list(dict.fromkeys([*shown, *self.references]))

    @property
    def has_ratios(self) -> bool:
        return any(entry.over for entry in self.entries)

    @property
    def is_rated(self) -> bool:
        return "mos" in self.metrics

    @property
    def needs_models(self) -> bool:
        """Whether its pictures or clips are made from the model files. Other parts need only the runs' JSON files."""
        return self.is_rated or self.form == "histogram" or self.form.endswith("spectrograms")


PESQ, STOI = "pesq_wb", "stoi"
NORMS = (PESQ, "norm_w", "norm_v")
PARAMETERS = "parameters"
ADDED = ("Controls", "Seeds")
"""The parts that the paper lacks."""


def parts(design: Design) -> list[Part]:
    """Every table and figure, in the paper's order."""
    sections = _properties, _comparison, _networks, _binarisation, _extensions, _added
    return [part for section in sections for part in section(design)]


def _row(name: str, spec: Spec, *paper: float, metrics: tuple[str, ...] = NORMS) -> Entry:
    return Entry(name, spec, paper=dict(zip(metrics, paper, strict=False)))


def _properties(design: Design) -> list[Part]:
    """Section IV-B."""
    rbm = design.rbm
    biases = [
        _row(", ".join(letters), rbm(biases=letters), score)
        for letters, score in {"cd": 3.31, "bcd": 4.14, "bd": 4.23, "bc": 4.20, "b": 2.80}.items()
    ]
    links = [
        _row(f"W {w}, V {v}", rbm(rate_link=w, shape_link=v), *paper)
        for (w, v), paper in {
            ("exp", "exp"): (4.21, 938.99, 119.00),
            ("exp", "softplus"): (4.18, 770.49, 104.41),
            ("softplus", "exp"): (4.23, 613.63, 120.72),
            ("softplus", "softplus"): (4.23, 613.29, 112.34),
        }.items()
    ]
    scalings: dict[tuple[str, str], tuple[float, ...]] = {
        ("gamma", "none"): (4.19, 2800.93, 100.35),
        ("gamma", "std"): (4.23, 613.29, 112.34),
        ("gamma", "mean"): (4.20, 4988.85, 78.29),
        ("gamma", "max"): (4.20, 4988.85, 78.29),
        ("gauss-log", "none"): (2.89, 117.93),
        ("gauss-log", "std"): (4.10, 239.85),
        ("gauss-amp", "none"): (3.27, 612.94),
        ("gauss-amp", "std"): (3.15, 401.76),
    }
    scaled = [_row(f"{RBMS[k]}, {how}", rbm(k, normalisation=how), *paper) for (k, how), paper in scalings.items()]
    return [
        Part("Table I", "Combinations of the biases b, c and d", "table", (PESQ,), biases),
        Part("Table II", "The positive functions for W and V", "table", NORMS, links),
        Part(
            "Table III",
            'Normalisation. The paper\'s "max1" is defined as mean but named like max, so it stands beside both',
            "table",
            NORMS,
            scaled,
        ),
    ]


def _sizes(design: Design) -> list[Entry]:
    return [Entry(name, design.rbm(kind, size), size) for kind, name in RBMS.items() for size in design.sizes]


def _comparison(design: Design) -> list[Part]:
    """Section IV-C."""
    rbm = design.rbm
    headline = [Entry(name, rbm(kind)) for kind, name in RBMS.items()]
    sizes = _sizes(design)
    curves = [Entry(f"{e.name}, H{e.x}", e.spec) for e in sizes if e.x in design.curve_sizes]
    many = [
        _row(RBMS[kind], design.many(rbm(kind)), *paper, metrics=(PESQ, STOI))
        for kind, paper in {"gamma": (4.17, 1.00), "gauss-log": (4.07, 0.99), "gauss-amp": (2.69, 0.92)}.items()
    ]
    many.append(Entry("gamma-RBM, default recipe", design.many(design.default(rbm()))))
    heard = [
        _row(name, spec, *paper, 43, metrics=("mos", "mos_interval", "listeners"))
        for name, spec, paper in [
            ("gamma", rbm(), (4.332, 0.091)),
            ("gauss-log", rbm("gauss-log"), (4.199, 0.095)),
            ("world", Spec().but(kind="world"), (3.043, 0.117)),
            ("original", Spec().but(kind="original"), (4.432, 0.085)),
        ]
    ]
    return [
        Part("Fig. 2", "Magnitudes; negative values are red", "linear spectrograms", ("negative",), headline),
        Part("Fig. 3", "Log magnitudes, over 84 dB", "log spectrograms", ("mse_log",), headline),
        Part("Fig. 4", "PESQ against the number of hidden units", "curves", (PESQ,), sizes),
        Part("Fig. 5", "STOI against the number of hidden units", "curves", (STOI,), sizes),
        Part("Table IV", "Many speakers, none of the test ones seen in training", "table", (PESQ, STOI), many),
        Part("Fig. 6", "Error of the magnitudes (Eq. 40)", "curves", ("mse_amp",), sizes),
        Part("Fig. 7", "Error of the log magnitudes (Eq. 41)", "curves", ("mse_log",), sizes),
        Part(
            "Fig. 8",
            "Error of the magnitudes of some test frames during training",
            "history",
            ("mse_amp",),
            curves,
            "epoch",
        ),
        Part(
            "Fig. 9",
            "Error of the log magnitudes of some test frames during training",
            "history",
            ("mse_log",),
            curves,
            "epoch",
        ),
        Part("Table V", "Mean opinion scores", "table", ("mos", "mos_interval", "listeners", PESQ, STOI), heard),
    ]


def _networks(design: Design) -> list[Part]:
    """Section IV-D."""
    found = []
    for enhanced, first_figure, caption in (False, 10, "plain"), (True, 12, "batch-normalised, skip-connected"):
        entries = [Entry(RBMS["gamma"], design.rbm(size=size)) for size in design.sizes]
        entries.append(Entry(f"{RBMS['gamma']}, default recipe", design.default(design.rbm())))
        for kind in "ae", "vae":
            specs = [design.network(kind, depth, enhanced) for depth in design.depths]
            entries += [Entry(kind.upper(), spec) for spec in specs]
            entries += [Entry(f"{kind.upper()}, default recipe", design.default(spec)) for spec in specs[::2]]
        for number, metric in enumerate((PESQ, STOI), first_figure):
            label = f"Fig. {number}"
            found.append(Part(label, f"Beside {caption} AEs and VAEs", "curves", (metric,), entries, PARAMETERS))
    return found


def _binarisation(design: Design) -> list[Part]:
    """Section IV-E."""
    sizes = _sizes(design)
    headline = [Entry(RBMS["gamma"], design.rbm())]
    binary = [Entry(f"{e.name}, binarised", thresholded(e.spec), e.x) for e in sizes]
    ratios = [Entry(e.name, thresholded(e.spec), e.x, over=e.spec) for e in sizes]
    return [
        Part("Fig. 14", "Histogram of the codes of the test frames", "histogram", (), headline, "code"),
        Part("Fig. 15", "PESQ with codes thresholded at 0.5", "curves", (PESQ,), sizes + binary),
        Part("Fig. 16", "STOI with codes thresholded at 0.5", "curves", (STOI,), sizes + binary),
        Part("Fig. 17", "The score after binarisation divided by the score before", "curves", (PESQ, STOI), ratios),
    ]


def _extensions(design: Design) -> list[Part]:
    """Sections IV-F and IV-G."""
    sweep = [Entry("balanced gamma-RBM", design.rbm("gamma-balanced", t=t), t) for t in design.ts]
    paper = {
        "gamma-gamma": {50: 3.50, 100: 3.91, 200: 4.21, 400: 4.24, 800: 4.23},
        "gamma": {50: 2.64, 100: 3.11, 200: 3.56, 400: 3.91, 800: 4.23},
    }
    rows = [_row(f"{k}, H{n}", design.rbm(k, n), paper[k][n]) for k in paper for n in design.small_sizes]
    rows += [Entry(f"{row.name}, default recipe", design.default(row.spec)) for row in rows]
    metrics = (PESQ, "mse_amp", "mse_log", "norm_w", "norm_v")
    balance = "The balance t of the linear and log scales, at s = 0.01"
    return [
        Part("Fig. 18", balance, "curves", metrics, sweep, "t", references=(design.rbm(),)),
        Part("Table VI", "Gamma and binary hidden units", "table", (PESQ,), rows),
    ]


def _added(design: Design) -> list[Part]:
    """The controls and the repeated seeds, which the paper lacks."""
    rbm = design.rbm
    twice = 2 * design.headline
    controls = [Entry(f"{name}, H{design.headline}", rbm(kind)) for kind, name in RBMS.items()]
    controls += [Entry(f"{RBMS[kind]}, H{twice}", rbm(kind, twice)) for kind in ("gauss-log", "gauss-amp")]
    controls += [Entry(f"{RBMS[kind]}, default recipe", design.default(rbm(kind))) for kind in ("gamma", "gauss-log")]
    controls += [Entry(f"PCA of log magnitudes, {n}", Spec().but(kind="pca", n_components=n)) for n in (50, 100)]
    repeated = {name: rbm(kind) for kind, name in RBMS.items()} | {"gamma-RBM, default recipe": design.default(rbm())}
    seeds = [Entry(name, spec.but(random_state=n), n) for name, spec in repeated.items() for n in range(3)]
    metrics = (PESQ, STOI, "mse_amp", "mse_log", "n_parameters")
    return [
        Part("Controls", "Equal numbers of parameters, the default recipe, and PCA", "table", metrics, controls),
        Part("Seeds", "The variation over three seeds", "curves", (PESQ,), seeds, "seed"),
    ]
