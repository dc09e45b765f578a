"""A paragraph for a paper's methods: the data, the likelihood, the priors and whom to cite."""

from importlib.metadata import version

import numpy as np

from bayesreg.model.model import Model
from bayesreg.model.posterior import Posterior
from bayesreg.report.notes import joint_notes
from bayesreg.report.summary import Summary

# By the words that cite each in the text.
_REFERENCES = {
    "Kelly 2007": "ApJ 665, 1489",
    "Hogg, Bovy & Lang 2010": "arXiv:1008.4686",
    "Robotham & Obreschkow 2015": "PASA 32, e033",
    "Williams & Savitsky 2021": "International Statistical Review 89, 72",
    "Hoffman & Gelman 2014": "JMLR 15, 1593",
    "Abril-Pla et al. 2023": "PeerJ Computer Science 9, e1516",
    "Vehtari et al. 2021": "Bayesian Analysis 16, 667",
}


def paragraph(posterior: Posterior, summary: Summary) -> str:
    """As plain text, with its references on the lines below."""
    model, run = posterior.model, posterior.sample.diagnostics
    sentences = [f"We used bayesreg {version('bayesreg')} to fit {_data(model)}."]
    sentences += _likelihood(model)
    if model.adaptations:
        sentences.append(f"The model was adapted to the data: {'; '.join(model.adaptations)}.")
    priors = [f"{names}, {prior}" for names, prior in summary.priors()]
    sentences.append(f"The priors were: {'; '.join(priors)}.")
    if any(prior.is_settable and not prior.is_informative for prior in model.quoted):
        sentences.append("Those that we did not set are weak defaults, scaled to the data.")
    sentences.append(
        "The model was built in PyMC (Abril-Pla et al. 2023) and sampled by nutpie's No-U-Turn "
        f"sampler (Hoffman & Gelman 2014), keeping {run.draws} draws from each of {run.chains} "
        f"chain{'s' * (run.chains > 1)}."
    )
    least = summary[["ess_bulk", "ess_tail"]].min(axis=None)
    sentences.append(
        f"The largest R-hat was {summary['r_hat'].max():.3f}, the least effective sample size "
        f"{least:.0f} (Vehtari et al. 2021), and {run.divergences or 'no'} draws diverged."
    )
    sentences += ["The sampler did not converge."] * bool(run.faults)
    sentences.append("We quote posterior medians and central 68% intervals.")
    text = " ".join(sentences)
    cited = [f"{who}, {where}" for who, where in _REFERENCES.items() if who in text]
    return f"{text}\n\nReferences: {'; '.join(cited)}."


def _data(model: Model) -> str:
    rows, *details = model.recorded.describe().split("; ")
    return rows + f" ({'; '.join(details)})" * bool(details)


def _likelihood(model: Model) -> list[str]:
    data, observation = model.data, model.observation
    parts = [type(part).__name__ for part in model.specification.mean.parts]
    details = [text for term in model.relation.terms for text in term.describe()]
    mean = " + ".join(parts) + f" ({'; '.join(details)})" * bool(details)
    scatter = "no intrinsic scatter"
    if observation.scatter.parameters:
        (law,) = observation.scatter.description or ["Gaussian scatter"]
        scatter = law.replace("scatter", "intrinsic scatter")
        scatter += ", whose size varies between rows" * bool(observation.variation.parameters)
    found = [f"True y follows a mean of the form {mean}, with {scatter}."]
    if kind := model.specification.family.description:
        scale = "logarithm of the rate" if kind == "Poisson" else "logit of the probability"
        found[0] = f"y is {kind}. Its mean has the form {mean}, with {scatter} in the {scale}."
    if "joined" in model.plan.added:
        found += joint_notes(model)
    elif model.plan.added:
        found.append("The model had further terms, which are not described here.")
    if data.has_error.any():
        found.append(
            "Measurement errors are Gaussian, or split normal where their two sides differ, and "
            "each row's true values are integrated out."
            if any(data.skew(axis) is not None for axis in "xy")
            else "Measurement errors are Gaussian, and each row's true values are integrated out."
        )
    found += _true_x(model)
    if "shared_x" in model.plan.errors:
        name = data.x_names[model.plan.errors["shared_x"]["position"]]
        found.append(f"Each group has one true {name}, from a Gaussian population.")
    if model.specification.error_scale:
        found.append("All error bars are multiplied by one factor, error_scale, which is inferred.")
    if data.shares_errors:
        found.append("The errors that rows share enter with their full covariance.")
    if np.any(data.upper | data.lower) or data.has_x_limits:
        found.append("A limit contributes the probability of a measurement beyond it (censoring).")
    if data.is_interval.any():
        found.append("An interval contributes the probability of a measurement within it.")
    if data.has_gaps:
        found.append("A missing predictor is integrated over the population.")
    if data.is_selected or model.measurements(data).x_cut:
        found.append("The likelihood is divided by the probability of selection (truncation).")
    if observation.background.parameters:
        found.append(
            "Each row is an outlier with probability p_b, and then comes from a Gaussian "
            "background of mean mu_b and variance V_b (Hogg, Bovy & Lang 2010)."
        )
    if data.weights is not None:
        found.append(
            "Rows enter with their sampling weights, and the posterior's width is calibrated for "
            "those (Williams & Savitsky 2021)."
        )
    return found


def _true_x(model: Model) -> list[str]:
    true_x = model.observation.true_x
    if true_x.has_density:
        count = model.plan.true_x["size"]
        law = f"a mixture of {count} Gaussians" if count > 1 else "a Gaussian population"
        law += ", shifted for each group" * bool(model.plan.true_x.get("groups"))
        return [f"True x follows {law}, inferred with the relation (Kelly 2007)."]
    if not true_x.has_true_values:
        return ["Objects are spread evenly along the line (Robotham & Obreschkow 2015)."]
    return ["True x has a flat prior (Hogg, Bovy & Lang 2010)."] * bool(model.data.uncertain.any())
