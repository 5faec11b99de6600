-- One row per occlusion test, case and baseline. The maps and the boxes stay in the lake.
select
    explanation,
    tests.release,
    tests.created_at::timestamptz as created_at,
    tests.verdict,
    tests.patch,
    tests.stride,
    tests.target,
    tests.seed,
    measured.case_id,
    measured.baseline,
    measured.population,
    measured.device,
    measured.true_class,
    measured.predicted_class,
    measured.confidence,
    measured.untested,
    measured.ink,
    measured.background_ink,
    measured.pixel_change,
    measured.alters,
    measured.defect_effect,
    measured.background_effect,
    measured.excess,
    measured.rank_correlation,
    measured.peak_in_box
from lake_explanations as measured
join ledger_explanations as tests using (explanation)
