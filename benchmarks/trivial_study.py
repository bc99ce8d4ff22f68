"""The least that a study can do, so that only the runner is timed."""

name, seed, methods = "trivial", 1, ["mean"]
replications = 100_000


def truth(cell):
    return {"mu": 0.0}


def generate(cell, rng):
    return rng.normal(size=30)


def analyse(cell, data, method):
    return {"mu": data.mean()}
