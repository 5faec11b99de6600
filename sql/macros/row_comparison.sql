-- Macros that compare a row with another of the same key, or with a hold. Ingestion and the warehouse share them.

-- Whether `coarse` is `fine` written with fewer digits: rounded to milliseconds or seconds, or without its seconds.
create macro is_coarser_time(coarse, fine) as
    epoch_us(coarse) % 1000 = 0 and abs(epoch_us(fine) - epoch_us(coarse)) < 1000
    or epoch_us(coarse) % 1000000 = 0 and abs(epoch_us(fine) - epoch_us(coarse)) < 1000000
    or epoch_us(coarse) % 60000000 = 0 and epoch_us(fine) - epoch_us(coarse) between 0 and 59999999;

create macro same_instant(this, that) as this = that or is_coarser_time(this, that) or is_coarser_time(that, this);

-- Whether two times are one instant, or one local time that was read under two `timezone` settings.
-- It is converted both ways, since a local time may not exist in one of the zones.
create macro same_time(this, this_zone, that, that_zone) as case
    when same_instant(this, that) then true
    else same_instant(timezone(that_zone, timezone(this_zone, this)), that)
        or same_instant(timezone(this_zone, timezone(that_zone, that)), this)
end;

-- Whether two values are equal, or one is empty.
create macro agree(this, that) as coalesce(this = that, true);

-- Whether two rows with one case_id are one capture with one set of scores. A repeat may leave out the decision.
create macro same_capture(this, earlier) as
    this.from_image = earlier.from_image
    and agree(this.logged_decision, earlier.decision)
    and same_time(this.received_at, this.timezone, earlier.received_at, earlier.timezone)
    and (this.from_image or same_scores(this, earlier));

-- The columns of a case that a repeat can fill, with NULL or no entry for what is empty.
create macro case_details(this) as struct_pack(
    receipt_id := this.receipt_id,
    label := this.label,
    device := nullif(this.device, 'unknown'),
    urgent := nullif(this.urgent, false),
    image := this.image,
    model_revision := this.model_revision,
    brightness := this.brightness,
    sharpness := this.sharpness,
    megapixels := this.megapixels,
    slices := map_from_entries([entry for entry in map_entries(this.slices) if entry.value is not null])
);

-- Images are compared by file name, since a relative path changes with the folder of the file that gives it.
create macro details_agree(this, that) as
    agree(this.receipt_id, that.receipt_id)
    and agree(this.label, that.label)
    and agree(this.device, that.device)
    and agree(parse_filename(this.image), parse_filename(that.image))
    and agree(this.model_revision, that.model_revision)
    and not list_contains([agree(entry.value, that.slices[entry.key]) for entry in map_entries(this.slices)], false);

create macro fill_details(kept, later) as struct_pack(
    receipt_id := coalesce(kept.receipt_id, later.receipt_id),
    label := coalesce(kept.label, later.label),
    device := coalesce(kept.device, later.device),
    urgent := coalesce(kept.urgent, later.urgent),
    image := coalesce(kept.image, later.image),
    model_revision := coalesce(kept.model_revision, later.model_revision),
    brightness := coalesce(kept.brightness, later.brightness),
    sharpness := coalesce(kept.sharpness, later.sharpness),
    megapixels := coalesce(kept.megapixels, later.megapixels),
    slices := map_concat(later.slices, kept.slices)
);

create macro outcomes_agree(this, that) as
    agree(this.label, that.label) and agree(this.result, that.result)
    and agree(this.audit_probability, that.audit_probability);

create macro fill_outcome(kept, later) as struct_pack(
    label := coalesce(kept.label, later.label),
    result := coalesce(kept.result, later.result),
    audit_probability := coalesce(kept.audit_probability, later.audit_probability)
);

-- One row per time that a reviewer or a source gave for a case, with the earlier batch's time that it repeats, or itself.
-- `labels` names a table of case_id, author, given_at and sequence.
create macro original_times(labels) as table
with times as (
    select *
    from (select case_id, author, given_at, min(sequence) as sequence from query_table(labels) group by all)
    join ledger_sequences using (sequence)
)
select
    this.case_id,
    this.author,
    this.given_at,
    coalesce(
        arg_min(earlier.given_at, (earlier.sequence, earlier.given_at)) filter (
            this.format_version > 1 and earlier.sequence < this.sequence
            and same_time(this.given_at, this.timezone, earlier.given_at, earlier.timezone)
        ),
        this.given_at
    ) as original_time
from times as this
join times as earlier using (case_id, author)
group by this.case_id, this.author, this.given_at;

-- The stricter rule by which format version 1 called a case a duplicate. Its batches keep the results that they had.
create macro same_case_in_format_1(this, that) as
    (this.received_at, this.device, this.urgent, this.from_image, this.receipt_id, this.image)
        is not distinct from (that.received_at, that.device, that.urgent, that.from_image, that.receipt_id, that.image)
    and (this.model_revision, this.logged_decision, this.logged_class)
        is not distinct from (that.model_revision, that.logged_decision, that.logged_class)
    and coalesce(
        abs(this.logged_confidence - that.logged_confidence) <= 1e-6 * abs(this.logged_confidence),
        this.logged_confidence is not distinct from that.logged_confidence
    )
    and case
        when this.from_image then true
        when len(this.logits) = len(that.logits) then list_distance(this.logits, that.logits) < 1e-5 * len(this.logits)
        else this.logits is null and that.logits is null
    end
    and not list_contains(
        [
            this.slices[name] is distinct from that.slices[name]
            for name in map_keys(this.slices) if map_contains(that.slices, name)
        ],
        true
    );

-- Whether a row of `ledger_holds` is about a case with this device and these slices, which are a map as in the lake.
create macro is_covered(hold, device, slices) as
    coalesce(if(hold.slice = 'device', device, slices[hold.slice]), '(none)') = hold.value;
