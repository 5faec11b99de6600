-- One row per accepted case that is known to be wrong. They are examples to look at: their count is not a rate.
select
    day,
    case_id,
    device,
    release,
    predicted_class,
    confidence,
    true_class,
    label_source,
    weight > 0 as sampled,
    disputed,
    image
from weighted_cases
where is_accepted and is_error
