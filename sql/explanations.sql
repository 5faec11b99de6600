-- One row per occlusion audit, case and baseline. The maps and the boxes stay in the lake.
select
    explanation,
    audits.release,
    audits.created_at::timestamptz as created_at,
    audits.verdict,
    audits.patch,
    audits.stride,
    audits.target,
    audits.seed,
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
join ledger_explanations as audits using (explanation)
