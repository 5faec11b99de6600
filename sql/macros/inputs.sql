-- Macros for ingestion. Each read_ macro parses trimmed text, and gives NULL for what it cannot parse.

-- What data frames, R and databases write in an empty cell.
create macro is_blank(text) as
    text is null or lower(text) in ('na', 'n/a', '#n/a', 'null', 'none', '<na>', 'nan', 'nat', '\n');

-- Hive, Athena and Snowflake write NULL as \N or \\N, which is never an id or a name either.
create macro without_null_marker(text) as if(text in ('\N', '\\N'), '', text);

-- Normalises a device's or reviewer's name. macOS writes accents as combining characters.
create macro plain_name(text) as nfc_normalize(lower(text));

-- Whether a long id was rounded to scientific notation, such as 1.23457E+17.
create macro is_rounded(id) as contains(id, '+') and regexp_full_match(id, '[1-9][.,]\d+[eE]\+[1-3]\d');

-- A JSON value as text. Data frames write the id 7 as 7.0 beside an empty cell.
create macro json_cell(value) as case when suffix(value, '.0') then left(value, -2) else value ->> '$' end;

-- 0.95, 0,95 or 95%.
create macro read_number(text) as coalesce(
    try_cast(text as double),
    try_cast(regexp_replace(replace(replace(trim(text), ',', '.'), '−', '-'), '\pZ*%$', 'e-2') as double)
);

-- A list as Python, numpy, JSON, Hive or Postgres prints it. With semicolons between its numbers, commas are decimal.
create macro list_cells(text) as regexp_extract_all(
    regexp_replace(text, '(?:np\.\w+|array|tensor)\(|dtype=[\w.]+', ' ', 'g'),
    case when contains(text, ';') then '[^][(){}";\s]+' else '[^][(){}",\s\x02]+' end
);

create macro read_numbers(text) as [
    case
        when not list_contains([read_number(cell) is null and not is_blank(cell) for cell in cells], true)
        then [read_number(cell) for cell in cells]
    end
    for cells in [list_cells(text)]
][1];

-- One audit may stand for a million cases at most. Smaller probabilities are mistakes, and overflow the sums of weights.
create macro is_audit_probability(number) as number between 1e-6 and 1;

-- A count of reviewers, or their cases an hour. The limits keep capacity, and load as a share of it, finite.
create macro is_roster_figure(number) as number = 0 or number between 1e-6 and 1e6;

-- The inverse of reading a CSV row: its cells joined, and quoted where they need it.
create macro delimited_row(cells, separator) as array_to_string(
    [if(regexp_matches(cell, '["\r\n' || separator || ']'), '"' || replace(cell, '"', '""') || '"', cell) for cell in cells],
    separator
);

create macro read_flag(text) as case
    when lower(text) in ('true', 't', 'yes', 'y', '1', '1.0') then true
    when lower(text) in ('false', 'f', 'no', 'n', '0', '0.0') then false
end;

create macro read_decision(text) as case
    when lower(text) in ('accept', 'accepted') then 'accept'
    when lower(text) in ('review', 'refer', 'referred', 'reject', 'rejected') then 'review'
end;

-- An epoch's unit is inferred from its magnitude. Eight or fourteen digits are a compact date, and five are a
-- spreadsheet's serial date, in local time.
create macro read_epoch(text, number) as case
    when regexp_full_match(text, '20\d{6}|20\d{12}') then try_strptime(text, ['%Y%m%d', '%Y%m%d%H%M%S'])::timestamptz
    when number = 0 then to_timestamp(0)
    when number between 4e4 and 6e4 then (timestamp '1899-12-30' + to_seconds(round(number * 86400)))::timestamptz
    when number between 1e8 and 1e11 then to_timestamp(number)
    when number between 1e11 and 1e14 then to_timestamp(number / 1e3)
    when number between 1e14 and 1e17 then to_timestamp(number / 1e6)
    when number between 1e17 and 1e19 then to_timestamp(number / 1e9)
end;

-- Drops the weekday, the th of 25th and a zone's name in brackets after its offset, and normalises spaces: some systems
-- put a narrow space before PM. Java and `date` write the year last, as in Dec 28 08:49:11 PST 2026.
create macro plain_time(text) as regexp_replace(
    regexp_replace(
        regexp_replace(lower(text), '\pZ+', ' ', 'g'),
        '^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+|(\d)(?:(?:st|nd|rd|th)\b)|\b(sep)t\b|([+-]\d\d:?\d\d) ?[[(].*[])]$',
        '\1\2\3', 'g'
    ),
    '^([a-z]+ \d\d?) (\d\d?:\d\d.*) (\d{4})$', '\1 \3 \2'
);

create macro time_parts(text) as regexp_extract(
    plain_time(text),
    '^(.*?)(?:(?:,? at |[ ,t]+)(\d\d?):(\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:([ap])\.?m\.?)? ?'
    || '(?:(?:z|utc|gmt)?([+-][01]\d(?::?\d\d)?)|([a-z]{1,5}))?)?$',
    ['date', 'hour', 'minute', 'second', 'half', 'offset', 'zone']
);

create macro read_written_time(part, date_formats, zone_offsets) as try_cast(
    try_strptime(regexp_replace(part.date, '[-/., ]+', '-', 'g'), date_formats)::date::varchar || case
        when part.hour = '' then ''
        else ' ' || case part.half
            when '' then part.hour::int
            when 'a' then case when part.hour::int <= 12 then part.hour::int % 12 end
            else part.hour::int % 12 + 12
        end || ':' || part.minute || if(part.second = '', ':00', replace(part.second, ',', '.'))
        || part.offset || zone_offsets[part.zone]
    end as timestamptz
);

-- A time without an offset is in the connection's zone. A plain cast would read 01-02-26 as the year 1, and BST as
-- Bangladesh's zone. The one-item list makes DuckDB evaluate the slow `time_parts` only for the rows that need it.
create macro read_time(text, date_formats, zone_offsets) as coalesce(
    case
        when text glob '[0-9][0-9][0-9][0-9]-*[0-9Z]' or text glob '[0-9][0-9][0-9][0-9]-* [A-Z]*/*' or text like '____-%UTC'
        then try_cast(text as timestamptz)
    end,
    read_epoch(text, try_cast(text as double)),
    [read_written_time(part, date_formats, zone_offsets) for part in [time_parts(text)]][1]
);

-- A time that was written without a zone is read as its second occurrence if the clocks go back. This gives its first.
create macro first_occurrence(moment, text) as [
    if(regexp_matches(text, '(?i)([ t]\d\d?:\d\d(:[\d.,]+)?\s*([ap]\.?m\.?)?|^\d{5}\.\d+|^20\d{12})$')
        and earlier::timestamp = moment::timestamp, earlier, moment)
    for earlier in [moment + to_seconds(epoch(moment::timestamp) - epoch((moment - interval 3 hours)::timestamp) - 10800)]
][1];

-- A keyed hash of the id, uniform on [0, 1). Comparing it with a rate draws a reproducible random sample.
create macro uniform_hash(key, id) as md5_number_lower(key || id) / 2 ^ 64;
