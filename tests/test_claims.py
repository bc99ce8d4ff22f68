import math

import numpy as np
import pytest
from helpers import made_rows, store_rows

import analysis
from mnlfa.errors import InputError
from simulation.report_plan.claims import Claim

# Method b's bias is 0, 0.1 and 0.2 at the three levels, and its Monte Carlo error 0.011.
ROWS = made_rows(reps=400, n=[10, 20, 30])
BIAS = {"text": "t", "measure": "bias", "terms": "x", "scorings": "b"}


def checked(folder, claims, rows=ROWS, **report):
    return analysis.load(store_rows(folder, rows, ["n"], {"claims": claims} | report)).claims


@pytest.mark.parametrize(
    ("published", "low", "high"),
    [
        (".60", 0.595, 0.605),
        ("15 %", 0.145, 0.155),
        ("4", 3.5, 4.5),
        (0.6, 0.6, 0.6),
        ("-20% to \N{MINUS SIGN}30%", -0.3, -0.2),
        ([0.1, 0.2], 0.1, 0.2),
        ("Under 10%", -math.inf, 0.1),
        ("over 0", 0, math.inf),
    ],
)
def test_a_published_value_is_as_exact_as_it_is_printed(published, low, high):
    found = Claim.model_validate(BIAS | {"published": published}).published_for("b")
    assert found[1:] == pytest.approx((low, high))


def test_statistics_equal_pandas_and_verdicts_can_differ(tmp_path):
    errors = (
        ROWS.query("scoring == 'b' and term == 'x'").eval("e = estimate - truth").groupby("n").e
    )
    bias, mcse = errors.mean(), errors.sem()
    claims = [
        {"published": "0.05 to 0.15"},
        {"published": bias[30] + 2.6 * mcse[30], "statistic": "highest"},
        {"published": bias[30] + 2.9 * mcse[30], "statistic": "highest"},
        {"published": "over 0.1", "statistic": "lowest", "where": {"n": [10, 30]}},
        {"published": "under 10%", "statistic": "largest", "measure": "relative_bias"},
        {"published": "2", "statistic": "count", "beyond": 0.05},
        {"published": "under 0", "change": {"n": [10, 30]}},
    ]
    found = checked(tmp_path, [BIAS | claim for claim in claims])
    expected = [bias.mean(), bias[30], bias[30], bias[10], 2 * bias[30], 2, bias[30] - bias[10]]
    np.testing.assert_allclose(found.ours, expected)
    assert found.ours_mcse[0] == pytest.approx(np.linalg.norm(mcse) / 3)
    assert found.margin[1] == pytest.approx(1.966 * 2**0.5 * mcse[30], rel=1e-4)
    assert list(found.verdict) == ["agrees", "within error", *["differs"] * 3, "agrees", "differs"]


def test_a_share_of_one_from_few_replications_is_no_evidence(tmp_path):
    claim = BIAS | {"measure": "coverage", "where": {"n": 10}, "published": ".95"}
    found = checked(tmp_path, [claim], ROWS[ROWS.rep <= 4].assign(se=9.0))
    assert (found.ours[0], found.verdict[0]) == (1, "within error")


def test_a_smaller_published_study_had_the_larger_error(tmp_path):
    found = checked(tmp_path, [BIAS | {"published": 0}], report={"published_replications": 50})
    assert found.margin[0] == pytest.approx(1.966 * 3 * found.ours_mcse[0], rel=1e-4)


def test_there_is_no_verdict_without_the_whole_slice(tmp_path):
    rows = ROWS[(ROWS.n == 10) | (ROWS.rep <= 100)].assign(half=lambda r: r.n > 10)
    rows["half"] = rows.half.map({True: "yes", False: "no"})
    wheres = [
        {"n": 10, "half": "no"},
        {"n": 20, "half": "yes"},
        {"n": 10},
        {"n": 10, "half": "yes"},
    ]
    claims = [BIAS | {"published": 9, "where": where} for where in wheres]
    claims.append(claims[0] | {"measure": "relative_bias", "terms": "null"})
    claims.append(claims[0] | {"where": {"n": [10, 15]}})
    misspelt = {"claims": [claims[0] | {"where": {"half": "Yes"}}]}
    with pytest.raises(InputError, match='Did you mean "yes"'):
        analysis.load(store_rows(tmp_path / "misspelt", rows, ["n", "half"], misspelt))
    study = analysis.load(store_rows(tmp_path / "out", rows, ["n", "half"], {"claims": claims}))
    assert list(study.claims.verdict) == [
        *(
            "differs",
            "too few replications",
            "cells missing",
            "not run",
            "undefined",
            "not in design",
        )
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"published": "roughly 3"}, r"claims\[1\].published: .roughly 3. is not a value"),
        ({"published": "20 to 30%"}, "% at one end only"),
        ({"published": 92.5, "measure": "coverage"}, 'write it like "92.5%"'),
        ({"published": True}, "is not a value"),
        ({"published": {"c": 1}}, '"c" is not in the design'),
        ({"published": 1, "measure": "bais"}, 'Did you mean "bias"'),
        ({"published": 1, "statistic": "count"}, "beyond"),
        ({"published": 1, "where": {"m": 10}}, 'where.m: "m" is not a factor'),
        ({"published": 1, "change": {"n": [10]}}, "give two levels"),
    ],
)
def test_a_bad_claim_is_refused_with_its_key(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        checked(tmp_path, [BIAS | keys], ROWS[ROWS.rep < 3])
