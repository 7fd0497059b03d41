"""The constants of a stream. Those of its fits and its descent are in csrc/fit/tuning.hpp."""

# The sample has at most this many rows and values, which bounds memory and the cost of a refit.
SAMPLE_ROWS = 20_000
SAMPLE_VALUES = 1 << 21
# But it keeps this many rows of each class, or a rare one would be lost.
ROWS_PER_CLASS = 64
# Rows older than so many half-lives have under 1% of the weight, and are sampled ever more thinly.
HALF_LIVES_KEPT = 7
# Time: rows wait until there are this many, so that single rows share the cost of an update.
WAITING_ROWS = 16
# Time: no more than this share of the stream waits. A class that outgrows the others by it brings a
# refit.
LAGGING_SHARE = 1 / 8
# Time: new rows are merged into the sample once they are this share of it. Memory grows with it.
UNMERGED_SHARE = 1 / 4
# Time: more batches than this, of waiting or unmerged rows, are joined into one.
MOST_PARTS = 32
# A stream is refitted when it has grown by this share.
GROWTH = 0.25
# Time: by this share, once the sample and the model hold more than SAMPLE_VALUES / 8 values.
COSTLY_GROWTH = 1.0
# Also once the sample has so many rows, and so many for each weight, if no row fades. The descent
# then learns as well as a refit. With fewer, as on text, fewer refits cost accuracy.
AMPLE_ROWS = 4000
AMPLE_ROWS_PER_WEIGHT = 100
# Time: by this share, once the stream is also so many times as long as that sample. A refit then
# has no more rows than the last one, and adjusts little. Before that, refits narrow the loss.
OUTGROWN_GROWTH = 3.0
OUTGROWN = 3
# Rows beyond a column's range bring a refit once the sample is expected to hold this many of them.
OUT_OF_RANGE_ROWS = 8
# Time: for each row that enters the sample, only so many are checked against those ranges.
RANGE_CHECKS_PER_SAMPLED_ROW = 2
# A class is too common for chance at this many standard deviations. Such a batch is topped up from
# the sample, to at most this multiple of its size, or it would push the boundary from that class.
SKEW_SPREADS = 3
MOST_REPLAYED = 4

# A stream without its rows.
# Size: up to this many columns keep their covariances. More keep only their variances.
COVARIANCE_COLUMNS = 1024
# Size and time: up to this many weights and classes keep the curvature of every pair of weights.
JOINT_WEIGHTS = 700
JOINT_CLASSES = 32
# That begins at so many rows for each column. A sum over fewer could be taken apart into its rows.
JOINT_ROWS_PER_COLUMN = 4
# A class's mean is blurred if one row has more than this share in it, or it would show that row.
REVEALING_SHARE = 0.4
# The precision of the prior on the log-odds along one whitened direction, and on an intercept. They
# keep the first few rows from being fitted exactly.
PRIOR_PRECISION = 1.0
INTERCEPT_PRECISION = 0.2
# Times the squared columns for each row: how far that prior treats the columns as uncorrelated, so
# that it does not lift directions that are mere noise.
SHRINKAGE = 4.0
# In that prior a column counts as set in so many more rows, or a rare one would be blown up.
EXTRA_ROWS = 20
# A batch's spread in a column leaves out this share of its values. Beyond so many spreads a value
# would swamp the sums, and beyond so many it would overflow a step.
FAR_SHARE = 0.1
SUMMED_SPREADS = 10
LEARNT_SPREADS = 1e4
# A column whose spread is under this share of its size holds only rounding error.
LEAST_SPREAD = 1e-13
# Counts of wrong labels, and of which model is right, fade as this power of the stream's length.
# They came from earlier and worse models.
RECENCY = 3
# Rounds of expectation and maximisation of the noise on each batch; one would settle too slowly.
NOISE_ROUNDS = 3
# Prior counts of right labels, and of each kind of wrong one, or overlap would pass for noise.
RIGHT_LABELS = 5.0
WRONG_LABELS = 0.1
# Size: up to this many classes get a noise matrix, and more a single rate.
MATRIX_CLASSES = 64
# By default the noisy model has half the say at a lead of so many standard errors, and its log-odds
# grow by so much with each. Without a lead, the probabilities follow the labels.
NEEDED_LEAD = 1.0
LEAD_STEEPNESS = 2.0
# The noisy model starts again from the plain one if it is so many nats behind. One label's chance
# counts as at least so much there, or a single row could decide.
RESTART_NATS = 8.0
LEAST_LIKELIHOOD = 1e-3
# When `noise_matrix` changes, the past counts as so many rows: enough to steady the next batch.
ROWS_AFTER_NEW_NOISE = 256
# Drawn rows blur a boundary, so they top up only a batch in which a class has this much more than
# its share.
STAND_IN_EXCESS = 0.2
# Time: so many rows, real or drawn, stand for the stream in a top-up or in comparing two models.
PROBE_ROWS = 512
