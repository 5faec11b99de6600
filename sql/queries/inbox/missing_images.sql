-- One row if there are several cases and every image is missing: their number, and the first path.
select count(*) as cases, min(line) filter (image is not null) as first_line, arg_min(image, line) as first_image
from {cases}
having cases > 1 and bool_and(reason = 'missing_image') and first_image is not null
