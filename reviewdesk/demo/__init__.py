"""An example project, made from nothing. Its receipts, labels, devices and reviewers are generated."""
