-- One row per case that was decided before on the same input, with the decision of the first such row.
-- A photo keeps its scores when its list moves to another folder. One that could not be read is tried again at a new
-- path, and so is any photo of a retracted batch unless it was scored at this very path.
select
    this.* exclude (top_probability, fallback, timezone) replace (
        coalesce(this.logits, earlier.logits) as logits,
        coalesce(this.brightness, earlier.brightness) as brightness,
        coalesce(this.sharpness, earlier.sharpness) as sharpness,
        coalesce(this.megapixels, earlier.megapixels) as megapixels
    ),
    {decision}
from (select *, {timezone} as timezone from {cases}) as this
join {earlier} as earlier on this.case_id = earlier.case_id
where same_capture(this, earlier) and agree(this.model_revision, earlier.model_revision) and case
    when not this.from_image then (this.device, this.logged_decision) is not distinct from (earlier.device, earlier.logged_decision)
    when earlier.retracted then this.device = earlier.device and this.image = earlier.image and earlier.logits is not null
    when earlier.logits is null then this.image is not distinct from earlier.image
    else agree(parse_filename(this.image), parse_filename(earlier.image))
        and agree(nullif(this.device, 'unknown'), nullif(earlier.device, 'unknown'))
end
qualify row_number() over (partition by this.line order by earlier.sequence, earlier.line) = 1
