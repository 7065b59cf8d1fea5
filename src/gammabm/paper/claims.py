"""The claims in the text of Section IV, as data. Each sentence says exactly what its comparisons test."""

from collections.abc import Callable, Iterable
from itertools import combinations

import numpy as np

from gammabm.paper.design import Design, thresholded
from gammabm.paper.experiments import PESQ, STOI
from gammabm.paper.lab import Spec
from gammabm.paper.verdicts import EARLY_EPOCH, Claim, Comparison, Score

SMALL = {PESQ: 0.1, STOI: 0.01, "ratings": 0.25}
"""The paper's "little impact" and "comparable" are read as a difference within this much."""
LARGE_PESQ = 0.5
"""The paper's "heavily" and "cannot learn" are read as a larger difference than this. Its tables show more than 1."""
GOOD_PESQ = 3.5
"""The paper's "performs well" is read as a PESQ above this. It says so of 4.19, and not of 3.31."""

_NAMES = {"gauss-log": "Gauss (log)", "gauss-amp": "Gauss (amp)", "ae": "AE", "vae": "VAE"}
_OPTIONS = {
    "n_components": "H{}",
    "depth": "L{}",
    "biases": "biases {}",
    "rate_link": "W {}",
    "shape_link": "V {}",
    "normalisation": "normalisation {}",
    "t": "t = {}",
}
_METRICS = {PESQ: "PESQ", STOI: "STOI"}


def claims(design: Design) -> list[Claim]:
    sections = _properties, _comparison, _networks, _binarisation, _extensions
    return [claim for section in sections for claim in section(design)]


def _score(spec: Spec, over: Spec | None = None) -> Score:
    options = dict(spec.options)
    words = ["enhanced"] if options.get("enhanced") else []
    words.append(_NAMES.get(spec.kind, spec.kind))
    words += [form.format(options[name]) for name, form in _OPTIONS.items() if name in options]
    if spec.thresholded and not over:
        words.append("binarised")
    return Score(" ".join(words), spec, over)


def _above(metric: str, first: Spec, *others: Spec, by: float = 0.0) -> list[Comparison]:
    return [Comparison(metric, (_score(first), _score(other)), by) for other in others]


def _below(metric: str, first: Spec, *others: Spec, by: float = 0.0) -> list[Comparison]:
    return [comparison for other in others for comparison in _above(metric, other, first, by=by)]


def _alike(metric: str, *specs: Spec) -> list[Comparison]:
    """Comparisons that hold if every pair of these runs differs by no more than `SMALL`."""
    small = SMALL[metric]
    return [Comparison(metric, (_score(a), _score(b)), -small, small) for a, b in combinations(specs, 2)]


def _at(
    design: Design, sizes: Iterable[int], compare: Callable[..., list[Comparison]], metric: str, *kinds: str
) -> list[Comparison]:
    """Apply `compare` to the RBMs of these kinds at each of these sizes."""
    comparisons = []
    for size in sizes:
        specs = [design.rbm(kind, size) for kind in kinds]
        comparisons += compare(metric, *specs)
    return comparisons


def _claim(label: str, text: str, *cases: list[Comparison]) -> Claim:
    return Claim(label, text, list(cases))


def _properties(design: Design) -> list[Claim]:
    """Section IV-B."""
    rbm = design.rbm
    small = SMALL[PESQ]
    cd, bcd, bd, bc, b = (rbm(biases=letters) for letters in ("cd", "bcd", "bd", "bc", "b"))
    exp = [rbm(rate_link="exp", shape_link=link) for link in ("exp", "softplus")]
    softplus = [rbm(rate_link="softplus", shape_link=link) for link in ("exp", "softplus")]
    scaled = [rbm(normalisation=how) for how in ("none", "std", "mean", "max")]
    log_std, log_none = (rbm("gauss-log", normalisation=how) for how in ("std", "none"))
    return [
        _claim("Table I", "Adding b = -W1 to c and d raises PESQ", _above(PESQ, bcd, cd)),
        _claim(
            "Table I",
            f"b alone learns poorly: its PESQ is more than {LARGE_PESQ} below that of b with c, d or both",
            _below(PESQ, b, bd, bc, bcd, by=LARGE_PESQ),
        ),
        _claim(
            "Table I",
            f"One of c and d is enough: leaving out either costs less than {small} PESQ",
            _below(PESQ, bcd, bd, bc, by=-small),
        ),
        _claim(
            "Table II",
            f"The positive function has little effect: all four choices are within {small} PESQ",
            _alike(PESQ, *exp, *softplus),
        ),
        _claim(
            "Table II",
            "exp gives W a larger norm than softplus does",
            [found for pair in zip(exp, softplus, strict=True) for found in _above("norm_w", *pair)],
        ),
        _claim(
            "Table III",
            f"The gamma RBM does well with any normalisation: PESQ is above {GOOD_PESQ}, and all are within {small}",
            [Comparison(PESQ, (_score(spec),), GOOD_PESQ) for spec in scaled] + _alike(PESQ, *scaled),
        ),
        _claim(
            "Table III",
            f"Gauss (log) depends heavily on normalisation: without it, PESQ falls by more than {LARGE_PESQ}",
            _above(PESQ, log_std, log_none, by=LARGE_PESQ),
        ),
    ]


def _comparison(design: Design) -> list[Claim]:
    """Section IV-C. It shows STOI in Fig. 5, but says nothing about it."""
    gamma, log, amp = design.rbm(), design.rbm("gauss-log"), design.rbm("gauss-amp")
    every = design.sizes
    early = f"At epoch {EARLY_EPOCH}"
    return [
        _claim(
            "Fig. 2",
            "Only Gauss (amp) gives negative magnitudes",
            [Comparison("negative", (_score(amp),), exact=True)]
            + [Comparison("negative", (_score(spec),), -np.inf, 0, exact=True) for spec in (gamma, log)],
        ),
        _claim(
            "Fig. 3", "Gauss (amp) misses small values: it has the highest MSE_log", _above("mse_log", amp, gamma, log)
        ),
        _claim(
            "Fig. 4",
            "Gauss (amp) has the lowest PESQ at every size",
            _at(design, every, _below, PESQ, "gauss-amp", "gamma", "gauss-log"),
        ),
        _claim(
            "Fig. 4",
            "Gauss (log) beats gamma at 100 and 200 units",
            _at(design, (100, 200), _above, PESQ, "gauss-log", "gamma"),
        ),
        _claim(
            "Fig. 4",
            "Gamma beats Gauss (log) at 800, 1,600 and 3,200 units",
            _at(design, (800, 1600, 3200), _above, PESQ, "gamma", "gauss-log"),
        ),
        _claim(
            "Table IV",
            "With many speakers, gamma beats both Gaussian RBMs in PESQ and STOI",
            [found for metric in _METRICS for found in _above(metric, *map(design.many, (gamma, log, amp)))],
        ),
        *(
            _claim(
                label,
                f"{name} has a lower {title} than {_NAMES[worst]} at every size",
                _at(design, every, _below, title.lower(), kind, worst),
            )
            for label, title, own, worst in [
                ("Fig. 6", "MSE_amp", "gauss-amp", "gauss-log"),
                ("Fig. 7", "MSE_log", "gauss-log", "gauss-amp"),
            ]
            for kind, name in [(own, _NAMES[own]), ("gamma", "Gamma")]
        ),
        _claim(
            "Fig. 8",
            f"{early}, gamma and Gauss (amp) have a lower MSE_amp than Gauss (log) at both sizes",
            _at(design, design.curve_sizes, _above, "early_mse_amp", "gauss-log", "gamma", "gauss-amp"),
        ),
        _claim(
            "Fig. 9",
            f"{early}, gamma and Gauss (log) have a lower MSE_log than Gauss (amp) at both sizes",
            _at(design, design.curve_sizes, _above, "early_mse_log", "gauss-amp", "gamma", "gauss-log"),
        ),
        _claim("Table V", "Listeners prefer gamma to Gauss (log)", _above("ratings", gamma, log)),
        _claim(
            "Table V",
            f"Listeners rate gamma within {SMALL['ratings']} of the original",
            _alike("ratings", gamma, Spec().but(kind="original")),
        ),
    ]


def _networks(design: Design) -> list[Claim]:
    """Section IV-D, which says the same of PESQ and of STOI."""
    gamma = design.rbm()
    net = design.network
    depths = design.depths
    aes = [net("ae", depth, True) for depth in depths]
    vaes = [net("vae", depth, True) for depth in depths]
    named = f"gamma at {design.headline} units"
    found = []
    for label, metric in ("Fig. 10", PESQ), ("Fig. 11", STOI):
        ends = [(net(kind, depths[0], False), net(kind, depths[-1], False)) for kind in ("ae", "vae")]
        text = f"The deepest plain AE and VAE have a lower {_METRICS[metric]} than the shallowest"
        found.append(_claim(label, text, [comparison for pair in ends for comparison in _above(metric, *pair)]))
    for label, metric in ("Fig. 12", PESQ), ("Fig. 13", STOI):
        name, small = _METRICS[metric], SMALL[metric]
        found += [
            _claim(
                label,
                f"{named.capitalize()} is comparable to the enhanced AEs: it is within {small} {name} of at least one",
                *(_alike(metric, gamma, ae) for ae in aes),
            ),
            _claim(
                label,
                f"An enhanced AE of one or two layers has a higher {name} than {named}",
                *(_above(metric, ae, gamma) for ae in aes[:2]),
            ),
            _claim(
                label,
                f"Every enhanced VAE is more than {small} {name} below {named}",
                _above(metric, gamma, *vaes, by=small),
            ),
        ]
    return found


def _binarisation(design: Design) -> list[Claim]:
    """Section IV-E."""
    rbm = design.rbm
    gaussians = ("gauss-log", "gauss-amp")
    every = [rbm(kind, size) for kind in ("gamma", *gaussians) for size in design.sizes]

    def kept(kind: str, size: int) -> Score:
        return _score(thresholded(rbm(kind, size)), over=rbm(kind, size))

    return [
        _claim("Fig. 14", "Most codes are within 0.1 of 0 or 1", [Comparison("near_binary", (_score(rbm()),), 0.5)]),
        *(
            _claim(
                label,
                f"Binarisation lowers {_METRICS[metric]} for every model and size",
                [found for spec in every for found in _above(metric, spec, thresholded(spec))],
            )
            for label, metric in [("Fig. 15", PESQ), ("Fig. 16", STOI)]
        ),
        _claim(
            "Fig. 16",
            "Binarised gamma has a higher STOI than either unbinarised Gaussian RBM at 800 and 3,200 units",
            [
                found
                for size in (800, 3200)
                for found in _above(STOI, thresholded(rbm(size=size)), *(rbm(kind, size) for kind in gaussians))
            ],
        ),
        *(
            _claim(
                "Fig. 17",
                f"Under binarisation, gamma keeps a larger share of its {name} than either Gaussian RBM at every size",
                [Comparison(metric, (kept("gamma", n), kept(kind, n))) for n in design.sizes for kind in gaussians],
            )
            for metric, name in _METRICS.items()
        ),
    ]


def _extensions(design: Design) -> list[Claim]:
    """Sections IV-F and IV-G. The text does not say which way t trades."""
    rbm = design.rbm
    small = SMALL[PESQ]
    sweep = [rbm("gamma-balanced", t=t) for t in design.ts]

    def traded(first: str, second: str) -> list[list[Comparison]]:
        """The two cases in which one metric rises and the other falls between the ends of the sweep."""
        lowest, highest = sweep[0], sweep[-1]
        return [_above(first, a, b) + _below(second, a, b) for a, b in [(highest, lowest), (lowest, highest)]]

    ends = "From the lowest t to the highest"
    return [
        _claim("Fig. 18", f"PESQ hardly varies with t: all values are within {small}", _alike(PESQ, *sweep)),
        _claim(
            "Fig. 18", "The balanced model has a lower PESQ than the plain one at every t", _above(PESQ, rbm(), *sweep)
        ),
        _claim("Fig. 18", f"{ends}, MSE_amp and MSE_log move in opposite directions", *traded("mse_amp", "mse_log")),
        _claim("Fig. 18", f"{ends}, the norms of W and V move in opposite directions", *traded("norm_w", "norm_v")),
        _claim(
            "Table VI",
            "Gamma hidden units beat binary ones up to 400 units",
            _at(design, (50, 100, 200, 400), _above, PESQ, "gamma-gamma", "gamma"),
        ),
        _claim(
            "Table VI",
            f"At 800 units the two are within {small} PESQ",
            _at(design, (800,), _alike, PESQ, "gamma-gamma", "gamma"),
        ),
    ]
