-- One row per case that this run touches: its first row, with what later duplicates filled in.
from lake_decisions anti join repeated_cases using (case_id)
union all
select lake_decisions.* replace (
    filled.receipt_id as receipt_id,
    filled.label as label,
    coalesce(filled.device, 'unknown') as device,
    coalesce(filled.urgent, false) as urgent,
    filled.image as image,
    filled.model_revision as model_revision,
    filled.brightness as brightness,
    filled.sharpness as sharpness,
    filled.megapixels as megapixels,
    filled.slices as slices
)
from lake_decisions
join repeated_cases using (sequence, line)
where place = 1
