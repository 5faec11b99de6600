-- Whether an id is the pseudonym that an erasure gave.
create macro is_erased(id) as starts_with(id, 'erased-') and regexp_full_match(id, 'erased-[0-9a-f]{32}');

-- A stand-in for a value of an erased case. The salt is random and is not kept, so it shows only which values differ.
create macro scrambled(salt, value) as left(md5(salt || value), 8);

-- JSON may write a letter as \u00e9.
create macro unescaped(text) as case
    when contains(text, '\u') then array_to_string([
        if(length(part) = 1, part, try(chr(('0x' || part[3:])::int)))
        for part in regexp_extract_all(text, '(?s)\\u[0-9a-fA-F]{4}|.')
    ], '')
    else text
end;

-- A text's words, in lower case. A decimal, a date, a time or a file name is one word, and 7.0 is 7.
create macro words(text) as [
    regexp_replace(word, '^(\d+)\.0+$', '\1')
    for word in regexp_extract_all(lower(text), '\d+(:\d+)+|[\pL\pM\pN_]+([.-][\pL\pM\pN_]+)*')
];
