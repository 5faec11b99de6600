-- One row per accepted case with a label that contradicts the model. These are examples, not a random sample.
select
    day,
    case_id,
    own_device as device,
    release,
    predicted_class,
    confidence,
    true_class,
    label_source,
    weight > 0 as sampled,
    disputed,
    image,
    [gap for gap in [list_sort(logits)[-1] - list_sort(logits)[-2]] if isfinite(gap)][1] as logit_margin
from weighted_cases
where is_accepted and is_error
