"""The reviewers' side: which cases need a person, as sheets and on the review page."""
