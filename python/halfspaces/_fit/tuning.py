"""Every tuned constant."""

# The fit

LONGEST_ROW = 4.0
MEANT_RATIO = 3.0
EXTRA_DENSITY = 0.002
EXTRA_ROWS = 20
FENCE = 50.0
MOMENT_VALUES = 1048576
MOMENT_ROWS = 20000
LEAST_VARIANCE = 0.1
PILOT_VALUES = 524288
SHRINKAGE = 6
LEAST_SHRINKAGE = 0.0001
BULK_SPREADS = 4
FULL_RANK_COLUMNS = 1024
ALWAYS_ROTATED = 64
ROWS_PER_DIRECTION = 30
LOW_RANK = 128
PROBE_VALUES = 262144
CORRELATED = 1.15
SAMPLE_VALUES = 8388608
SAMPLE_ROWS = 20000
RESIDENT_VALUES = 16777216
ROWS_PER_CLASS = 64
LEAST_HELD_OUT = 12
LEAST_COUNT = 4
COMMON_ROW = 32
FOLDED_ROWS = 4000
FOLDED_WORK = 8388608
ALWAYS_FOLDED = 1500
N_FOLDS = 3
HELD_OUT_ROWS = 20000
HELD_OUT_SCORES = 524288
HELD_OUT_PER_CLASS = 200
HEAVY_ROW = 4.0
BATCH_PER_NORM = 0.25
LEAST_STEPS = 300
FALLING_SHARE = 1.0
CURVATURE = 0.5
RIDGE_ROUNDS = 30
RIDGE_TOLERANCE = 0.02
OFFSET_PRECISION = 0.2
EVENNESS = 3
BLEND_ROUNDS = 100
BLEND_TOLERANCE = 0.002
VISITS = 6000
PACE = 1.3
RIDGE_WORK = 4194304
RIGHT_LABELS = 10
WRONG_LABELS = 0.05
MATRIX_ROWS = 1
CLEAN_START = 2
NOISY_START = 4
START_RATE = 0.2
MATRIX_CLASSES = 64
MATRIX_DOUBT = 10
LEAST_NOISY_ROWS = 20
GAP_CREDIT = 20
GAP_WIDTH = 0.33
GAP_SHARE = 0.02
NOISE_DOUBT = 1
SLIGHT_NOISE = 0.12
SPARE_SHARE = 0.07
LEAST_REFITTED = 0.1
RIDGE_ROWS_PER_WEIGHT = 2000
MULTICLASS_PACE = 4
PLENTY = 50
LEAST_TRAVEL = 4
MOST_BOOST = 8
MOST_TRAVEL = 100
MOST_EPOCHS = 200
VISIT_VALUES = 8388608
VISITS_PER_PARAMETER = 100
WIDE_ROWS = 4000
SIGMOID_WIDTH = 0.29
REWHITEN_RANGE = (0.67, 1.5)
DISCRETE_ENTRIES = 3.5
WARM_UPS = [(1, 1.0), (1, 0.5)]
RUNGS = [(1, 0.0625), (0.2, 0.25), (0, 0.5), (0, 0.0625), (0, 0.25)]
RIDGE_START = 0.5
SIGMOID_SHARES = (1, 3, 1)
NARROWINGS = [1, 0.5, 0.25, 0.125, 0.0625]
WARM_UP_SHARE = 0.4
MULTICLASS_WARM_UPS = [(0, 1.0), (1, 0.25)]
MULTICLASS_RUNGS = [(1, 0.5), (1, 0.125), (0, 0.0625), (1, 0.25), (0.2, 0.25), (0, 0.25)]
MULTICLASS_NARROWINGS = [1, 0.5, 0.25]
SECOND_ROUND_PLENTY = 20
RIDGE_PRIORS = [0.7, 3, 12, 50]
CONTINUOUS_VARIETY = 0.7
MODELS_IN_MEMORY = 32
SIGNAL = 0.5
STEEPNESS = (10, 1.5)
STEEPNESS_UNDER_NOISE = (10, 6)
FEW_WRONG = 0.015
SPARSE_PACE = 8
EVENNESS_PER_ROW = 0.02
UNIFORM_DOUBT = 6
MATRIX_GAIN = 1
LEAST_CLUSTER = 20
MISFIT_LEVEL = 1.3
MISFIT_ROWS = 4000
LEAST_HELD_OUT_ROWS = 3000
DISCRIMINANT_SHRINKAGE = 3
DOUBT_ROWS = 4000
LEAST_SIGNAL = 2
FAR_ERRORS = 2.5
FAR_WRONG = 0.25
LEAST_RIGHT = 0.45
LEAST_SHARE = 0.02
FEWEST_HELD_OUT_ROWS = 400
SCARCE = 5
LARGE_MODEL = 1048576
MEANS_FAVOUR = 12
BALANCED_WITHIN = 2
ASSUMED_COUNT = 1000
STEEP = 10
STEEP_POWER = 1.5
STEEP_POWER_UNDER_NOISE = 6
MANY_ROWS = 4000
MOST_DOUBT = 5
M0 = 0.3
MISFIT_DISCOUNT = 0.4
ENTRY_DOUBT = 0.5

# Streams

RESERVOIR_ROWS = (256, 20_000)
RESERVOIR_VALUES = 1 << 21
HALF_LIVES_KEPT = 7
WAITING_ROWS = 16
WAITING_SHARE = 1 / 16
WIDE_WAITING_SHARE = 1 / 8
LASTING_FOLDS_ROWS = 1000
LEAST_DISTINCT_ROWS = 30
COSTLY_WORK = 1 << 21
FEW_ROWS_GROWTH = 0.2
GROWTHS = (0.5, 0.1)
COSTLY_GROWTHS = (2.0, 0.3)
CLASS_GROWTH = 0.25
STRAY_ROWS = 8
SKEW_SPREADS = 3
MOST_REPLAYED = 4
STREAM_PACE = 1.0
SPARSE_STREAM_PACE = 1.0
STREAM_TRAVEL = 200
LEAST_STREAM_TRAVEL = 4
MEAN_RECENCY = 16
ITERATES_AVERAGED = 64
STREAM_NARROWINGS = (1, 0.5)
SIGMOID_DOUBT = 2
LOOK_AHEAD = 8


# Dask

# Rounds in a stage. From 10 to 16 the mean accuracy over 15 tasks moves by under 0.05 points.
DASK_ROUNDS = 12
# The same for one candidate at least this wide. With 12, a fit can take 24 rounds more.
DASK_EASY_ROUNDS = 6
DASK_WIDE = 0.5
# A model is done when a round promises fewer nats than this, summed over the rows.
DASK_TOLERANCE = 0.02
# The penalty's T, over visits times step. A penalty lets go of the start more slowly than descent
# does. Over 15 tasks, 1 loses 0.14 points; 4 gains 0.1, but loses 0.3 on a table of 569 rows.
DASK_TIME = 2.0


# The audit
# Effects are means over the tasks with real label errors, where F1 is that of the suspects.

# The least odds of a wrong label where the likelihood cannot be believed. F1 is 0.47; at 0.6 it is
# 0.44, and with none 0.17. At 1 it is no better, and an eighth more clean rows are flagged.
HIDDEN_NOISE = 0.9
# The same where it can be believed: only enough to rank the rows.
LEAST_HIDDEN_NOISE = 0.002
# A label is rare below this fraction of a typical row's label's share. Without that, right labels
# lead the list where 40% of a 2% class were missed.
RARE_LABEL = 0.15
# At 1, clean tables read a noise rate of 0.10 in place of 0.08. Suspects do not depend on it.
SHARPENING = 1.5
# Hidden noise fades out as the matrix explains this share of the contradicted labels. Without
# that, 20% random flips of 1,000 rows read as 25%; real errors stay below the range.
EXPLAINED_RANGE = (0.5, 0.75)
# Overlap is believed with this many rows of the second class a column (a usual rule for a logistic
# fit that needs no shrinkage), unless a test rejects the model at this level.
ROWS_PER_COLUMN = 50
LACK_OF_FIT_LEVEL = 1e-5
# The credit from which the noisy reading is taken whole. At 0.5, more clean rows are flagged.
SURE_OF_NOISE = 0.98
# Clusters lie apart if under this share of their rows has over this chance of being in another.
# Without it, 15 of 213 missed positives in a cluster ten deviations away go unflagged.
BETWEEN_CLUSTERS = 0.01
# The features predict the labels if they gain this much, kept within these shares of the labels'
# entropy. Random labels gained more in 1 of 150 fits.
SIGNAL_NATS = 8
SIGNAL_RANGE = (0.01, 0.25)
# Few rows are dealt into folds several times. With one deal, a seventh of the suspects among 569
# rows change with the seed.
REPEATS = 5
REPEATED_ROWS = 1000
# Bounds what one row can cost a model's likelihood.
LEAST_CHANCE = 1e-3

# With 200 verified rows. Prior variances of A, B and D in _audit/correction.py, narrow and wide.
# Accuracy is 75.4%; with the narrow prior alone 74.8, the wide alone 75.3, and with neither 73.6.
MATRIX_VARIANCES = ((0.1, 0.1, 1.0), (0.5, 0.5, 6.0))
# Priors of its offsets and of a, b and g. Variances three times as wide move accuracy by under
# 0.1; the term g adds 0.005 of average precision.
OFFSET_VARIANCE = 0.4
SCALAR_MEANS = (0.8, 1.7, 0.2)
SCALAR_VARIANCES = (0.7, 1.5, 0.5)
# The offsets' prior mean, per nat of the label's share: 0.25 points, given the most suspect rows.
CLASS_SHARE_SLOPE = 0.3
# Prior log-odds that the labels alone are the better guide. At 0, five checks that find no error
# add 0.02 to the log-loss on a rare class.
TRUST_NATS = 3
# The model of the verified rows counts for less below about this many. Without that, one checked
# label that contradicts three clean clusters costs 20 points.
FEW_VERIFIED_ROWS = 15
# At 25, accuracy is the same.
CORRECTION_STEPS = 12
# The solve is cubic in these. Further verified rows count only as rows of the final fit.
MOST_VERIFIED_ROWS = 1500
# In the final fit. From 1 to 6, accuracy moves by 0.2.
VERIFIED_WEIGHT = 2

# With one band, the interval from random rows is 0.14 wide in place of 0.12.
INTERVAL_BANDS = 3
# The likelihood that a cut between strata must gain; random rows seldom give that much.
STRATUM_NATS = 7
# next_batch: with a pool of 4 rows a pick, accuracy is 0.6 lower.
POOL_PER_PICK = 8
LARGEST_POOL = 2000
# Without evenly spread rows accuracy is 0.6 higher, and the interval twice as wide.
EVEN_SHARE = 0.2
