"""The default fit: standardise, warm up, run the ladder of widths, blend, calibrate.

`ladder.fit_recipe` holds the steps. It reaches the rows only through `protocol.TrainingRows`, which
`local.LocalRows` implements for arrays and sparse matrices.
"""
