-- One row per text and phrase that it mentions. Both are compared as sequences of words, so quoting, escaping and
-- separators do not matter, and the id 7 is not found in 17 or 0.7. A phrase is looked up by its rarest word.
with texts as (
    select text, words(unescaped(text)) as words from (select distinct text from {texts})
),

text_words as (
    select text, ' ' || array_to_string(words, ' ') || ' ' as spaced, unnest(list_distinct(words)) as word from texts
),

frequencies as (
    select word, count(*) as texts from text_words group by word
),

phrases as (
    select kind, value, words(value) as words from {phrases}
),

phrase_words as (
    select *, unnest(words) as word from phrases where words[-1] in (select word from frequencies)
),

rarest as (
    select kind, value, ' ' || array_to_string(words, ' ') || ' ' as spaced, arg_min(word, coalesce(texts, 0)) as word
    from phrase_words
    left join frequencies using (word)
    group by kind, value, words
)

select text, kind, value
from rarest
join text_words using (word)
where contains(text_words.spaced, rarest.spaced)
