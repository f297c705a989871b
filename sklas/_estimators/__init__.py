"""The estimators: parameters, validation and one scoring method each."""
