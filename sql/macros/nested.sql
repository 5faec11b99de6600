-- Macros for dotted paths. They are loaded only for a file that needs them.

-- Text as JSON. It may be JSON already, a struct as Athena or pandas prints it ({a=1} or {'a': 1}), or a list.
create or replace macro parse_nested(text) as case
    when json_valid(text) then text::json
    when prefix(text, '{') then to_json(try_cast(replace(text, ''': ', '''=') as map(varchar, varchar)))
    else to_json(try_cast(if(prefix(text, '['), text, '[' || text || ']') as varchar[]))
end;

-- A JSON string can hold a document of its own.
create or replace macro parse_string(value) as if(prefix(value, '"'), parse_nested(value ->> '$'), value);

-- SageMaker captures a response in base64, unless it is told the content type.
create or replace macro object_field(object, key) as case
    when key = 'data' and (object ->> 'encoding') = 'BASE64' then to_json(try(decode(from_base64(object ->> 'data'))))
    else json_extract(object, '/' || replace(replace(key, '~', '~0'), '/', '~1'))
end;

-- One step of a dotted path. In a list, a number is an index from 0, and a name is looked up in every item.
create or replace macro nested_step(value, key) as case
    when value::varchar in ('null', '[]') then 'null'::json
    when not prefix(value, '[') or regexp_full_match(key, '\d+') then object_field(value, key)
    else [
        case len(found) when 0 then null when 1 then found[1] else to_json(found) end
        for found in [[
            field for field in [object_field(parse_string(item), key) for item in json_extract(value, '$[*]')]
            if field is not null
        ]]
    ][1]
end;

-- The JSON at a path of keys: NULL if a key is absent, and 'null' if the path meets a null.
create or replace macro nested_value(document, keys) as list_reduce(
    keys, lambda parent, key: [nested_step(value, key) for value in [parse_string(parent::json)]][1]::varchar, document
);

-- That JSON as a cell. A list of one item stands for the item.
create or replace macro nested_text(value) as trim(
    json_cell(case json_array_length(value) when 1 then json_extract(value, '/0') else nullif(value, '[]')::json end), e' \r\n'
);
