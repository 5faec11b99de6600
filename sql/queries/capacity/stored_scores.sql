-- One row per recent case, with its slot and the columns of `STORED_SCORES`. No model can score an `unscorable` one.
select
    slot, case_id, device, device_group, image, from_image, logits, predicted_class, decision,
    case  -- the confidence is another class's where a logged class is not the most likely
        when logits[list_position(getvariable('classes'), predicted_class)] = list_max(logits)
            and (release is null or list_contains(getvariable('unscaled'), release))
        then confidence
    end as top_probability,
    predicted_class as logged_class,
    confidence as logged_confidence,
    if(confidence is null, reason, null) as fallback,
    confidence is null and not (from_image and reason = 'nonfinite_logits') as unscorable,
    candidate_can_reuse, baseline_can_reuse
from reusable
join slots using (day, hour, device_group, urgent)
