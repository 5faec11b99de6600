-- One row, or none if no recent review was timed.
select timed, seconds from reviewer_quality where period = 'recent' and reviewer = '(all)' and timed > 0
