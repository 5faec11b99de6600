-- One row: what the cases without a logged decision need of a release.
select
    count(*) as cases,
    count(logits) as with_logits,
    count(logged_confidence) as with_confidence,
    min((line, model_revision)) filter (model_revision != $revision) as other_revision,
    min((line, len(logits))) filter (len(logits) != $classes) as other_classes
from {cases}
where logged_decision is null
