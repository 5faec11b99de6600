-- Macros that only an erasure needs.

-- See `hold_mark`.
create or replace macro hold_marks(device, slices, stored_in, received_at) as map_from_entries([
    {'key': hold_mark(hold), 'value': ''} for hold in getvariable('holds')
    if is_covered(hold, coalesce(getvariable('device_names')[device], device), slices)
        and stored_in <= coalesce(hold.lifted_after, stored_in)
        and (stored_in > hold.placed_after or received_at::date + 1 >= hold.recall_since::date)  -- in any time zone
]);

-- A stand-in for a value of an erased case. The salt is random and is not kept, so it shows only which values differ.
create or replace macro scrambled(salt, value) as left(md5(salt || value), 8);

-- JSON may write a letter as \u00e9.
create or replace macro unescaped(text) as case
    when contains(text, '\u') then array_to_string([
        if(length(part) = 1, part, try(chr(('0x' || part[3:])::int)))
        for part in regexp_extract_all(text, '(?s)\\u[0-9a-fA-F]{4}|.')
    ], '')
    else text
end;

-- A text's words, in lower case. A decimal, a date, a time or a file name is one word, and 7.0 is 7.
create or replace macro words(text) as [
    regexp_replace(word, '^(\d+)\.0+$', '\1')
    for word in regexp_extract_all(lower(text), '\d+(:\d+)+|[\pL\pM\pN_]+([.-][\pL\pM\pN_]+)*')
];

-- Whether an id under 1,000 is only a count or a line number in this message or note: 7 days, but not case 7 or "7".
create or replace macro is_mere_number(text, kind, value) as case
    when kind in ('id', 'receipt') and regexp_full_match(value, '[1-9]?\d?\d')
    then not regexp_matches(text, '(?i)(["''#]|(case|receipt|\bid|_id)s?\W+(\d+\W+(and )?)*)' || value || '\b')
    else false
end;
