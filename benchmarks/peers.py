"""What users fit today, each at its defaults. Each gives draws of (intercept, slope, scatter)
with shape (chain, draw, 3)."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

NAMES = ("intercept", "slope", "scatter")
_BOUNDS = (-10, 10), (-10, 10), (1e-5, 10)


def _hyperfitter(rows):
    from hyperfit.linfit import LinFit

    covariance = np.zeros((2, 2, len(rows["x"])))
    covariance[0, 0], covariance[1, 1] = rows["x_err"] ** 2, rows["y_err"] ** 2
    return LinFit(np.array([rows["x"], rows["y"]]), covariance)


def hyperfit(rows, **settings):
    samples, _ = _hyperfitter(rows).emcee(bounds=_BOUNDS)
    walkers = 12  # Four for each parameter; the flat chain runs through them fastest.
    return samples[[1, 0, 2]].T.reshape(-1, walkers, 3).swapaxes(0, 1)


def line():
    return pm.Normal("intercept", 0, 10), pm.Normal("slope", 0, 10), pm.HalfNormal("scatter", 5)


def sample():
    # var_names only spares the memory of the latent values.
    posterior = pm.sample(progressbar=False, quiet=True, var_names=list(NAMES)).posterior
    return np.stack([posterior[name] for name in NAMES], axis=-1)


def textbook(rows, *, components=1, outliers=False):
    """A latent true x for each row."""
    n, upper = len(rows["x"]), rows["upper"]
    with pm.Model():
        intercept, slope, scatter = line()
        if components == 1:
            true_x = pm.Normal("true_x", pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5), shape=n)
        else:
            ordered = pm.distributions.transforms.ordered
            start = np.quantile(rows["x"], np.linspace(0.2, 0.9, components))
            mu = pm.Normal("mu", 0, 5, shape=components, transform=ordered, initval=start)
            sd = pm.HalfNormal("sd", 5, shape=components)
            shares = pm.Dirichlet("shares", np.ones(components))
            true_x = pm.NormalMixture("true_x", shares, mu, sd, shape=n)
        pm.Normal("x", true_x, rows["x_err"], observed=rows["x"])
        mean, variance = intercept + slope * true_x, rows["y_err"] ** 2

        if outliers:
            p_b, mu_b, sd_b = pm.Beta("p_b", 1, 4), pm.Normal("mu_b", 0, 10), pm.HalfNormal("b", 20)
        for name, some, logp in (("y", ~upper, pm.logp), ("limits", upper, pm.logcdf)):
            if not some.any():
                continue
            y = rows["y"][some]
            term = logp(pm.Normal.dist(mean[some], pt.sqrt(variance[some] + scatter**2)), y)
            if outliers:
                stray = logp(pm.Normal.dist(mu_b, pt.sqrt(variance[some] + sd_b**2)), y)
                term = pt.logaddexp(pt.log1p(-p_b) + term, pt.log(p_b) + stray)
            pm.Potential(name, term)
        return sample()


def marginalised(rows, **settings):
    """An expert's model, with true x integrated out by hand."""
    with pm.Model():
        intercept, slope, scatter = line()
        mu, sd = pm.Normal("mu", 0, 5), pm.HalfNormal("sd", 5)
        total = sd**2 + rows["x_err"] ** 2
        trust = sd**2 / total
        pm.Normal("x", mu, pt.sqrt(total), observed=rows["x"])
        mean = intercept + slope * (mu + trust * (rows["x"] - mu))
        variance = scatter**2 + rows["y_err"] ** 2 + slope**2 * trust * rows["x_err"] ** 2
        pm.Normal("y", mean, pt.sqrt(variance), observed=rows["y"])
        return sample()


def numpyro_marginalised(rows, **settings):
    """The same model in NumPyro. Its `MCMC` has no default length: this is its manual's."""
    import jax
    import numpyro
    import numpyro.distributions as dist

    def model():
        intercept, slope = (numpyro.sample(name, dist.Normal(0, 10)) for name in NAMES[:2])
        scatter, sd = (numpyro.sample(name, dist.HalfNormal(5)) for name in ("scatter", "sd"))
        mu, total = numpyro.sample("mu", dist.Normal(0, 5)), sd**2 + rows["x_err"] ** 2
        trust = sd**2 / total
        numpyro.sample("x", dist.Normal(mu, total**0.5), obs=rows["x"])
        mean = intercept + slope * (mu + trust * (rows["x"] - mu))
        variance = scatter**2 + rows["y_err"] ** 2 + slope**2 * trust * rows["x_err"] ** 2
        numpyro.sample("y", dist.Normal(mean, variance**0.5), obs=rows["y"])

    kernel = numpyro.infer.NUTS(model, dense_mass=settings.get("tuned", False))
    draws = 10_000 if settings.get("tuned") else 1000
    run = numpyro.infer.MCMC(kernel, num_warmup=500, num_samples=draws, progress_bar=False)
    run.run(jax.random.key(0))
    return np.stack([run.get_samples(group_by_chain=True)[name] for name in NAMES], axis=-1)


def numpyro_tuned(rows, **settings):
    """With a dense mass matrix, and ten times the draws to repay the compiling."""
    return numpyro_marginalised(rows, tuned=True)


def _orthogonal_slope(rows):
    from odrpack import odr_fit

    weights = {f"weight_{axis}": rows[f"{axis}_err"] ** -2 for axis in "xy"}
    return odr_fit(lambda x, b: b[0] + b[1] * x, rows["x"], rows["y"], np.ones(2), **weights).beta[
        1
    ]


SLOPES = (  # Point estimates: hyperfit's maximum, orthogonal distance and least squares.
    lambda rows: _hyperfitter(rows).optimize(_BOUNDS)[0][0],
    _orthogonal_slope,
    lambda rows: np.polyfit(rows["x"], rows["y"], 1)[0],
)
