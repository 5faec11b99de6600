-- Whether an id is the pseudonym that an erasure gave.
create macro is_erased(id) as starts_with(id, 'erased-') and strlen(id) = 39;

-- In place of its slices, an erased case has a mark for each hold that could apply to it. No later hold recalls it.
create macro hold_mark(hold) as '(hold ' || hold.hold_id || ')';

create macro was_covered(hold, case_id, device, slices) as
    if(is_erased(case_id), map_contains(slices, hold_mark(hold)), is_covered(hold, device, slices));
