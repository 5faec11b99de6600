-- One row per case that is already in the lake with the same values, with the decision of the first such row.
select this.* exclude (logits, top_probability, fallback), {decision}
from {cases} as this
join {earlier} as earlier on this.case_id = earlier.case_id and same_case(this, earlier)
qualify row_number() over (partition by this.line order by earlier.sequence, earlier.line) = 1
