-- Macros for the precision of scores. A score is read as the shortest decimal that its type would print, so that 0.9
-- is one number whether it came as text, as a float32 (0.89999998) or as a float16 (0.8999).

create macro as_float32(number) as number::float::double;

-- A float32 is recognised by its value, since logs often widen it to a double or print it with 9 to 15 decimals.
create macro prints_float32(number, single) as number in (round(single, 9), round(single, 10), round(single, 15));

create macro float32_decimal(number) as case
    when not abs(number) < 1e7 then number
    when number = as_float32(number) then number::float::varchar::double
    when abs(number) < 0.01 or abs(number - as_float32(number)) > 5e-10 then number
    when prints_float32(number, as_float32(round(number, 6))) then round(number, 6)
    else number
end;

create macro float16_step(number) as 2 ^ (floor(log2(greatest(abs(number), 2 ^ -14))) - 10);

create macro as_float16(number) as round(number / float16_step(number)) * float16_step(number);

create macro significant(number, digits) as printf('%.' || digits || 'g', number)::double;

-- One value is a float16 by chance too often, so this is only for a file that has no other kind.
create macro float16_decimal(number) as case
    when not abs(number) < 1e4 then number
    when as_float16(number) != as_float32(number) then float32_decimal(number)
    else [
        rounded
        for rounded in [significant(number, digits) for digits in range(if(abs(number) < 1e-4, 1, 3), 6)]
        if abs(rounded - number) < float16_step(number) / 2
    ][1]
end;

-- Whether `coarse` is `fine` rounded to float16, or to at least `fewest` decimals. `decimals` is the most at which the two
-- are within half a unit. Here and below, a one-item list names a value, which keeps DuckDB's planning quick.
create macro is_rounding_of(coarse, fine, fewest) as list_min([
    abs(coarse - rounded)
    for rounded in flatten([
        [if(decimals >= fewest, round(coarse, decimals), null)]
        for decimals in [floor(-log10(2 * (abs(coarse - fine) - 2e-7 * abs(fine))))::int]
    ] || [
        [significant(half, digits) for digits in [3, 4, 5, 8, 17]] for half in [as_float16(fine)]
    ])
]) <= 1e-12 * abs(coarse);

create macro same_numbers(these, those, fewest) as list_bool_and([
    case
        when abs(pair[1] / 2 - pair[2] / 2) <= 5e-7 * abs(pair[1]) then true
        when greatest(abs(pair[1]), abs(pair[2])) > 1e15 then false
        else list_bool_or([is_rounding_of(pair[side], pair[3 - side], fewest) for side in [1, 2]])
    end
    for pair in [[number, those[place]] for number, place in these]
]);

-- Logits of at most 0 may be the logarithms of rounded probabilities, of which any under 0.005 may stand for a zero.
create macro as_probabilities(logits) as
    if(list_max(logits) between -5 and 0.001, [greatest(exp(logit), 0.005) for logit in logits], null);

-- Whether two rows have the same scores, at the coarser precision of the two. The precision is read from the values, so
-- that rows of any format version compare alike. Format 1 kept no logged class beside logits.
create macro same_scores(this, that) as coalesce(this.logged_class = that.logged_class, true) and case
    when this.logits is not distinct from that.logits
        and this.logged_confidence is not distinct from that.logged_confidence then true
    when len(this.logits) is distinct from len(that.logits) then false
    when list_distance(this.logits, that.logits) < 1e-5 * len(this.logits) then true
    else list_bool_or([
        if(form.these[1] is null or form.those[1] is null, false, same_numbers(form.these, form.those, form.fewest))
        for form in [
            {these: this.logits, those: that.logits, fewest: 1},
            {these: as_probabilities(this.logits), those: as_probabilities(that.logits), fewest: 2},
            {these: [this.logged_confidence], those: [that.logged_confidence], fewest: 2}
        ]
    ])
end;
