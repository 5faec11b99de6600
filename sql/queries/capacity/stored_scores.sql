-- The cases of `reusable`, with the columns of `STORED_SCORES`. No model can score an `unscorable` one.
select
    *,
    case  -- the confidence is another class's where a logged class is not the most likely
        when logits[list_position(getvariable('classes'), predicted_class)] = list_max(logits)
            and (release is null or list_contains(getvariable('unscaled'), release))
        then confidence
    end as top_probability,
    predicted_class as logged_class,
    confidence as logged_confidence,
    if(confidence is null, reason, null) as fallback,
    confidence is null and not (from_image and reason = 'nonfinite_logits') as unscorable
from reusable
