"""The classifier's fit. `fit.py` holds its steps, and `tuning.py` its constants."""
