-- One row per row of `samples`, which has the sums of a sample, the desk's rates and the alert's `z`.
with estimates as (
    select
        risk_of(
            {'accepted': accepted, 'certain_errors': certain_errors, 'sums': samples, 'labelled': 0, 'errors': 0, 'on_whole_days': 0},
            samples
        ) as shown,
        error_share(samples, samples, z := z).low as proof
    from samples
)

select shown.risk, shown.risk_low, shown.risk_high, proof
from estimates
