import pytest
from helpers import CURRAN_TEXT, curran

from mnlfa.errors import InputError
from simulation.design import load_study
from simulation.grid import select

MISTAKES = [
    ("replications = 500", "replicatons = 500", ["replicatons", 'Did you mean "replications"']),
    ("replications = 500", "replications = 0", ["replications: 0 should be greater"]),
    ("seed = 2018", "", ["seed: this key is missing"]),
    ("seed = 2018", 'seed = "2018"', ["seed: '2018' should be a valid integer"]),
    ("seed = 2018", "seed = ", ["not valid TOML", "line"]),
    ('name = "curran2018"', 'name = "../up"', ['name: "../up" cannot be a name']),
    ("n = [500, 1000, 2000]", "n = []", ["factors.n", "no levels"]),
    ("n = [500, 1000, 2000]", "n = 500", ["factors.n: 500 should be a valid list"]),
    ("n = [500, 1000, 2000]", "n = [500, 500]", ["factors.n: 500 is there twice"]),
    ("n = [500, 1000, 2000]", 'n = [500, "many"]', ["factors.n", "mixes"]),
    ("n = [500, 1000, 2000]", "n = [500, 3]", ["factors.n (used as sample.size): 3 should"]),
    ("n = [500, 1000, 2000]", "n = [500, 5000000]", ["factors.n", "1000000"]),
    ("n = [500, 1000, 2000]", f"n = {list(range(500, 800))}", ["10,800 cells", "10,000"]),
    ("items = [6, 12, 24]", "items = [6, 1000000000]", ["factors.items", "500"]),
    ("[factors]", "[factors]\nidle = [1, 2]", ["factors.idle: nothing depends"]),
    ("[factors]", "[factors]\nbias = [1, 2]", ["factors.bias", "Rename"]),
    ('["small", "large"]', '["small", "=1+1"]', ['"=1+1" cannot be a level']),
    ('by = "impact"', 'by = "impact"\nvariance = {}', ["impact.variance", "nothing else"]),
    ('["small", "large"]', '["small", "large", "huge"]', ["items.block[2].dif", 'Add "huge"']),
    ("[0.33, 0.66]", "[0.33, 0.9]", ["factors.dif_share", "only 4 have dif"]),
    ('{ factor = "n" }', '{ factor = "N" }', ["sample.size", 'Did you mean "n"']),
    ('"binomial"', '"binomal"', ["covariates.age.distribution", 'Did you mean "binomial"']),
    ("trials = [7, 6]", "trials = [7, 6, 5]", ["covariates.age.trials", "2 values of study"]),
    ("trials = [7, 6]", "trails = [7, 6]", ["covariates.age.trails", 'Did you mean "trials"']),
    ("[0.35, 0.65]", "[35, 65]", ["covariates.sex.probability[1]: 35 should be less than 1"]),
    ('given = "study"', 'given = "age"', ["covariates.sex.given", "Use one of: study, sex"]),
    ('given = "study"', 'given = "sex"', ["given each other"]),
    ("_eta = 0.35", "_eta = 0.95", ["covariates.stress.correlation_with_eta", "Keep it under"]),
    ("[covariates.stress]", "[covariates.eta]", ["covariates.eta", "Rename"]),
    ("baseline = 0.71", "baseline = 0", ["impact.MMMV.variance.baseline: 0.0 should be greater"]),
    ("age = 0.22", "agee = 0.22", ["impact.MMMV.mean", '"agee"', "Use one of: study, sex, age"]),
    ("age = 0.22", "stress = 0.22", ["impact.MMMV.mean", '"stress" cannot be used here']),
    ("age = 0.22", "age = nan", ["impact.MMMV.mean.age", "finite"]),
    ("age = 0.22", '"study:age" = 0.22', ["impact.MMMV.mean", "twice"]),
    ("age = 0.35", "age = 35", ["impact.MMMV.variance", "Centre"]),
    ("loading = { age = 0.075 }", "loading = { agee = 1 }", ["items.block[4].dif.large.loading"]),
    ("loading = 1.9", "lodaing = 1.9", ["items.block[4].lodaing", 'Did you mean "loading"']),
    ("residual_variance = 6", "residual_variance = -6", ["outcomes.z3.residual_variance: -6"]),
    ('scale = "marginal"', "", ["scorings.unconditional.scale", "missing"]),
    ('scale = "marginal"', 'scale = "unit"', ["'unit' should be 'marginal', 'population' or"]),
    ('"true_score"\n', '"true_score"\nmean = "age"\n', ["scorings.true_score.mean", "Remove"]),
    ('"age + sex + study"', '"age - 1"', ["scorings.impact_only.variance", 'at "-"']),
    ('"z1 ~ score"', '"z9 ~ score"', ['regressions.z1: "z9" is not an outcome']),
    ('"z1 ~ score"', '"score"', ["regressions.z1", "outcome ~ score"]),
    ('"z1 ~ score"', "\"z1 ~ __import__('os')\"", ["regressions.z1", "is not a formula"]),
    ('regression = "z2"', 'regression = "z4"', ["figures.figure3_z2_relative_bias.regression"]),
    ('x = "items"', 'x = "length"', ['"length" is not a factor']),
]


@pytest.mark.parametrize(("old", "new", "phrases"), MISTAKES, ids=[m[2][0] for m in MISTAKES])
def test_a_mistake_is_named_with_its_file_and_key(design, old, new, phrases):
    path = design((old, new), text=CURRAN_TEXT)
    with pytest.raises(InputError) as error:
        load_study(path)
    for phrase in str(path), *phrases:
        assert phrase in str(error.value)


def test_the_shipped_design_is_the_papers_grid():
    study = curran()
    assert (len(study.cells), study.replications) == (108, 500)
    assert study.cells[0].methods == ["unconditional", "impact_only", "impact_dif", "true_score"]
    assert list(study.cells[0].truths) == ["z1", "z2", "z3", "z2_interaction"]


def test_a_file_saved_on_windows_is_the_same_design(tmp_path):
    path = tmp_path / "windows.toml"
    path.write_text(CURRAN_TEXT, encoding="utf-8-sig", newline="\r\n")
    assert load_study(path).cells == curran().cells


def test_a_file_in_another_encoding_is_refused_by_name(tmp_path):
    path = tmp_path / "wide.toml"
    path.write_text(CURRAN_TEXT, encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        load_study(path)


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ([], 108),
        (["n=500"], 36),
        (["n=500,2000", "items=6"], 24),
        (["dif_share = .33"], 54),
        (["n=500", "n=1000"], 72),
    ],
)
def test_where_picks_cells(where, count):
    assert len(select(curran().cells, curran().factors, where)) == count


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("n", "FACTOR=LEVEL"),
        ("m=5", "not a factor"),
        ("n=5", "500, 1000, 2000"),
        ("impact=lmsv", 'mean "LMSV"'),
    ],
)
def test_a_bad_where_is_explained(where, message):
    with pytest.raises(InputError, match=message):
        select(curran().cells, curran().factors, [where])
