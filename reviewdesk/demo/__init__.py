"""An example project with synthetic receipts, labels, devices and reviewers."""
