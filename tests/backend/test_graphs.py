import pytensor.tensor as pt

from bayesreg.backend.graphs import fingerprint

GRAPHS = [
    lambda a, b: a - b,
    lambda a, b: b - a,
    lambda a, b: a + b,
    lambda a, b: a * 1.0000000001,
    lambda a, b: a * 1.0000000002,
    lambda a, b: a.sum(axis=0),
    lambda a, b: a.sum(axis=1),
    lambda a, b: a[0],
    lambda a, b: a[1],
    lambda a, b: a[:, 1],
    lambda a, b: a[0].inc(b[0]),
    lambda a, b: a[0].set(b[0]),
    lambda a, b: a.astype("int32"),
    lambda a, b: a.astype("int64"),
    lambda a, b: pt.logaddexp(a, b),
]


def digests():
    inputs = [pt.matrix(), pt.matrix()]
    return [fingerprint(inputs, [graph(*inputs)]) for graph in GRAPHS]


def test_a_fingerprint_is_repeatable_and_tells_graphs_apart():
    assert digests() == digests()
    assert len(set(digests())) == len(GRAPHS)
