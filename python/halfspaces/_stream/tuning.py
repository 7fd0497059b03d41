"""The constants of a stream. Those of its fits and its descent are in csrc/fit/tuning.hpp."""

# The sample has at most this many rows and values, which bounds memory and the cost of a refit.
SAMPLE_ROWS = 20_000
SAMPLE_VALUES = 1 << 21
# But it keeps this many rows of each class, or a rare one would be lost.
ROWS_PER_CLASS = 64
# Rows older than this, under 1% of the weight, are sampled ever more thinly.
HALF_LIVES_KEPT = 7
# Time: rows wait until there are this many, so that single rows share the cost of an update.
WAITING_ROWS = 16
# Time: no more than this share of the stream waits, or of the sample stays unmerged. A class that
# outgrows the others by it brings a refit.
LAGGING_SHARE = 1 / 8
# A stream is refitted when it has grown by this share.
GROWTH = 0.25
# Time: by this share, once the sample and the model hold more than SAMPLE_VALUES / 8 values.
COSTLY_GROWTH = 1.0
# Rows beyond a column's range bring a refit once the sample should have this many of them.
OUT_OF_RANGE_ROWS = 8
# A class is too common for chance at this many standard deviations. Such a batch is topped up from
# the sample, to at most this multiple of its size, or it would push the boundary from that class.
SKEW_SPREADS = 3
MOST_REPLAYED = 4
