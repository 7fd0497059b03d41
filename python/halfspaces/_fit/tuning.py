"""Every tuned constant, and beside it what is lost without it.

Effects of the fit's constants are changes in points of mean accuracy, unless another measure is
named, on the tuning tasks of bench/accuracy: *tables* (clean; *missed* with 30% of positives
missed; *multiclass*), *real* label errors, and synthetic *flips* (*far* at 20%). Those that only
bound time or memory say so. select.py defines a *reading* of the labels, and its *credit*.
"""

# Whitening

# In training, entries are clipped this many spreads from the centre, and rows are weighted down to
# this many typical lengths. Both are for sentinels. Unbounded rows cost 0.1 on flips.
FENCE = 50.0
LONGEST_ROW = 4.0
# Rows beyond this many spreads count less in the moments; without that, 0.1 of AUC on tables.
BULK_SPREADS = 4
# In squared spreads; it keeps a rarely set column from being blown up. At 0.01, Fashion-MNIST 0.9.
LEAST_VARIANCE = 0.1
# Times parameters per row. With none: real 0.2, far 1.1, and 0.2 of AUC on tables.
SHRINKAGE = 6
# It gains this over the rows, up to the second; below that it falls as its square, so that many
# rows can use nearly collinear columns.
FEW_ROWS = 60
SLIGHT_SHRINKAGE = 0.03
LEAST_SHRINKAGE = 1e-4  # Above the rounding of float32 covariances.
# A sparse column counts as set in this many more rows, and this share more. With none, real 1.4.
EXTRA_ROWS = 20
EXTRA_DENSITY = 0.002
# Sparse columns within this ratio keep it, as TF-IDF means them to. At 1, real 0.4.
MEANT_RATIO = 3.0
# Rows are whitened again if copies or groups leave them worth less than this share.
REWHITEN_BELOW = 0.67

# Time: the values read for the quantiles, the moments, and the test for correlation. With 83 pilot
# rows in place of 511, Fashion-MNIST loses 2.
PILOT_VALUES = 1 << 19
MOMENT_VALUES = 1 << 20
PROBE_VALUES = 1 << 18
# Time: more columns than this are rotated only if their squared eigenvalues have this mean.
ALWAYS_ROTATED = 64
CORRELATED = 1.15
LEAST_PAIRS = 500  # Of rows; fewer cannot tell, and are cheap to rotate.
ROWS_PER_DIRECTION = 30
# Memory: above this many columns, only so many directions are whitened, of this variance or more.
FULL_RANK_COLUMNS = 1024
LOW_RANK = 128
STRONG_DIRECTION = 2

# The sample and the folds

# Memory: data up to this size is copied once. Of more, a sample is, with some of every class.
RESIDENT_VALUES = 1 << 24
SAMPLE_VALUES = 1 << 23
SAMPLE_ROWS = 20_000
ROWS_PER_CLASS = 64
# Memory: a pass over other rows reads this many values at a time.
BLOCK_VALUES = 1 << 20
# Time: rows are held dense up to this many columns, or this many for each entry.
ALWAYS_DENSE = 32
SPARSE_RATIO = 8
# Memory: about how many copies of the coefficients a fit holds, at most.
MODELS_IN_MEMORY = 32

# Every row is held out in turn below this many, or with a class this small if the work is little.
# With one fold throughout, tables lose 0.4 of AUC.
N_FOLDS = 3
ALWAYS_FOLDED = 1500
FOLDED_ROWS = 4000
FOLDED_WORK = 1 << 23
# Time: a single fold has this many rows over the number of classes, within the next two bounds,
# and more of a rare class. With 3,000 rows, two classes' probabilities under noise are off by 0.04.
HELD_OUT_ROWS = 20_000
LEAST_HELD_OUT_ROWS = 3000
HELD_OUT_SCORES = 1 << 19
FEWEST_HELD_OUT_ROWS = 400
HELD_OUT_PER_CLASS = 200
# With fewer rows to hold out, candidates are judged on their training rows.
LEAST_HELD_OUT = 12
# Identical rows coincide by chance if rows have this few distinctive entries, or if they are this
# common and differ in their labels. Holding them out together costs tables 2.2.
DISCRETE_ENTRIES = 3.5
COMMON_ROW = 32
# Weights on repeated rows are counts from this mean up; shares stand for this many rows each.
LEAST_COUNT = 4
ASSUMED_COUNT = 1000
MOST_COUNT = 1e6  # More would overflow float32, and tell nothing new.
# Two classes within this many standard errors are taken as equal: 2.1 on 200 x 20,000.
BALANCED_WITHIN = 2
# Weights are flattened for judging until the rows are worth this many.
LEAST_JUDGING_ROWS = 100

# The candidates, as (noise, width): noise 0 is the logistic loss, and 1 the sigmoid.

# With none: flips 0.2, far 1.4, multiclass 0.5.
WARM_UPS = ((1, 1.0), (1, 0.5))
MULTICLASS_WARM_UPS = ((0, 1.0), (1, 0.25))
WARM_UP_SHARE = 0.4
RUNGS = ((1, 0.0625), (0.2, 0.25), (0, 0.5), (0, 0.0625), (0, 0.25))
MULTICLASS_RUNGS = ((1, 0.5), (1, 0.125), (0, 0.0625), (1, 0.25), (0.2, 0.25), (0, 0.25))
# Memory: a model with more weights than this gets only the last three, retrained one at a time.
LARGE_MODEL = 1 << 20
# The sigmoid reading mixes twice this width, itself and half of it. At half the width, flips 0.8;
# with the middle one alone, 0.1; with no such reading, 1.5, and far 3.0.
SIGMOID_WIDTH = 0.29
SIGMOID_SHARES = (1, 3, 1)
# The second round's widths, as shares of the blend's. It runs above this many rows a parameter.
NARROWINGS = (1, 0.5, 0.25, 0.125, 0.0625)
MULTICLASS_NARROWINGS = (1, 0.5, 0.25)
SECOND_ROUND_PLENTY = 20
# Times columns per row. Without discriminants, 150 classes of correlated embeddings lose 4.
DISCRIMINANT_SHRINKAGE = 3
MOST_BETWEEN = 0.95  # Of a direction's variance that lies between classes; 1 would divide by 0.
# A second set of class means weakens the rarest sparse columns so many times more. Without it, 20
# classes of simulated documents lose 7; real text is unchanged.
RARE_COLUMN_SHRINKAGE = 5
# Prior deviations of the log-odds. With no ridge, tables lose 0.2, and multiclass 0.014 of
# log-loss; with 10 rounds, 0.010.
RIDGE_PRIORS = (0.7, 3, 12, 50)
RIDGE_ROUNDS = 30
# Time: where to start and stop, the assumed curvature, and the most work that it may be.
RIDGE_START = 0.5
RIDGE_TOLERANCE = 0.02
CURVATURE = 0.5
RIDGE_WORK = 1 << 22
RIDGE_ROWS_PER_WEIGHT = 2000

# The descent

# A stage visits at least this many rows, within the next two bounds. At 2,500, multiclass 0.4.
VISITS = 8000
MOST_EPOCHS = 200
VISIT_VALUES = 1 << 23
# Time: the first round leaves further rows to the second.
VISITS_PER_PARAMETER = 100
# A step is pace * sigma^2 / mean squared norm. At a quarter, multiclass 0.6; sparse at 0.5,
# real 0.3.
PACE = 1.3
MULTICLASS_PACE = 4
SPARSE_PACE = 8
# Above this many rows a parameter, and in the second round, steps grow by up to so much, until a
# model can travel this far. Without that, 20,000 x 768 loses 1 to 2.
PLENTY = 50
MOST_BOOST = 8
LEAST_TRAVEL = 4
# In widths a pass. Unbounded, the error on 32,000 Gaussian rows with flips is half as high again.
MOST_TRAVEL = 100
# Stability: a heavier row is visited several times; a batch is at most this share of the mean
# squared norm, and a stage has at least this many.
HEAVY_ROW = 4.0
BATCH_PER_NORM = 0.25
LEAST_STEPS = 300
# Time: the largest batch, and that which shares the cost of rotating a step.
DENSE_BATCH = 64
ROTATED_BATCH = 256
# Models are retrained on all rows if a fold holds more than this share: real 0.4, multiclass 0.2.
SPARE_SHARE = 0.07
# Above this many rows a parameter, three folds' mean is kept. Retrained, the cells of a discrete
# table are off by 0.008; kept from 50 rows, Gaussian rows with flips err a quarter more.
AMPLE = 1000
# Time: the least share of a family that is retrained, and of a candidate.
LEAST_REFITTED = 0.1
LEAST_SHARE = 0.02

# The blend; csrc/fit/calibration.hpp has the priors' formula.

# They keep slopes finite on separable rows. With the same power under noise, multiclass 0.2.
STEEP = 10
STEEP_POWER = 1.5
STEEP_POWER_UNDER_NOISE = 6
# Over the rows, this adds to the power for the final steepness. With none, the log-loss after 20
# rows of Gaussian classes is 0.69 in place of 0.36.
SCARCE_POWER = 100
# It keeps a faint signal from being given a slope of 0, and so no ranking.
SIGNAL = 0.5
# With none: real 0.3, and 0.4 of AUC on missed. The second is for more than two classes.
EVENNESS = 3
EVENNESS_PER_ROW = 0.02
# The class means count as this many candidates, unless rows are plenty. At 1: real 0.4,
# multiclass 0.3.
MEANS_FAVOUR = 12
# Per class. With the offsets fixed, multiclass 1.9.
OFFSET_PRECISION = 0.2
# Prior counts of each class's labels. With one right label, tables lose 0.010 of log-loss.
RIGHT_LABELS = 10
WRONG_LABELS = 0.05
# The same per entry, for more classes. At 0.3, real gains 0.1 and the worst table loses 0.6 of AUC.
MATRIX_ROWS = 1
# Time: up to this many classes get a matrix. With none, flips 0.4, and their missed kind 2.6.
MATRIX_CLASSES = 64
# Where the fits start, and when they stop.
CLEAN_START = 2
NOISY_START = 4
START_RATE = 0.2
BLEND_ROUNDS = 100
BLEND_TOLERANCE = 0.002

# Believing the noise. Gains and doubts are in nats.

# The scale of rows at which the tests below tighten, and the sigmoid reading begins to narrow.
MANY_ROWS = 4000
# Below these rows, or this gain a class over a constant, labels are taken as right.
LEAST_NOISY_ROWS = 20
LEAST_SIGNAL = 2
# The gain that moves the boundary grows from 1 to this. With none, tables lose 0.1 of AUC.
MOST_DOUBT = 5
# How sharply belief turns there: per nat, and for the probabilities, per multiple of their doubt.
CREDIT_SLOPE = 2
SURENESS_SLOPE = 5
# A matrix must gain this over one rate; and, per entry, this for half its credit. Without the
# second, multiclass loses 0.2, and 0.02 of log-loss.
MATRIX_GAIN = 1
ENTRY_DOUBT = 0.5
# A two-class matrix with less on its diagonal has only renamed the classes.
LEAST_RIGHT = 0.45
# Probabilities stay cautious if this share of some label's rows would have to be wrong.
MOSTLY_WRONG = (0.5, 0.7)
# The gain that sharpens probabilities; the second is per class. With none, multiclass loses 0.06 of
# log-loss.
UNIFORM_DOUBT = 6
MATRIX_DOUBT = 10
# Scores have a long tail if their 98th percentile lies this many median distances out (a Gaussian's
# lies 3.4). Without the test, clean log-normal columns lose up to 0.15 of log-loss.
LONG_TAIL = (4, 5)
# In standard errors. Without the test, flips lose 0.3, and large clean tables 0.13 of log-loss.
MISFIT_LEVEL = 1.3
MISFIT_SLACK = 0.3  # The share of that level below which the test counts for nothing.
# The log-loss that a misfit's noisy reading of more than two classes may risk. Unbounded, large
# clean tables lose 0.013 more.
MOST_REGRET = 0.01
# Per row. Clean tables with curved boundaries gain less, and far or leverage flips 0.15 or more.
CURVE_GAIN = 0.075
# One-way noise up to this rate counts as a misfit: flips 0.2.
SLIGHT_NOISE = 0.12
# A misfit of a smaller share of the rows is ignored: 0.3 of AUC on missed.
FEW_WRONG = 0.015
# The furthest third of a side must be this often wrong, by so many standard errors: far 1.0.
FAR_WRONG = 0.25
FAR_ERRORS = 2.5
# Clusters of this many rows lie apart if under this share is within this share of the median
# margin, and every column has this variety. That gains this much a class; without it, clusters
# with 10% flips get probabilities of 0.9.
LEAST_CLUSTER = 20
GAP_SHARE = 0.02
GAP_WIDTH = 0.33
CONTINUOUS_VARIETY = 0.7
GAP_CREDIT = 20

# Streams
# Effects are in points of accuracy. "Collinear" is 100,000 rows with an eigenvalue of 2e-5.

# The sample's bounds in rows and in values, which bound memory and the cost of a renewal.
RESERVOIR_ROWS = (256, 20_000)
RESERVOIR_VALUES = 1 << 21
# Time: new rows are merged into the sample once they exceed this share of it.
UNMERGED_SHARE = 1 / 8
# Rows older than this, under 1% of the weight, are sampled ever more thinly.
HALF_LIVES_KEPT = 7
# Rows wait until there are this many, or this share of the stream if that is fewer.
WAITING_ROWS = 16
WAITING_SHARE = 1 / 16
# Time: where the model holds more values than that many rows, up to this share waits.
WIDE_WAITING_SHARE = 1 / 8
# Below this many rows a stream is only refitted, with folds that are stratified by class.
LASTING_FOLDS_ROWS = 1000
# Fewer distinct rows than this could leave a fold of hashes empty.
LEAST_DISTINCT_ROWS = 30
# By what share a stream grows between renewals, and between judgements; and the same where the
# sample and model hold more values than COSTLY_WORK. Against (1, 0.2), those lose no accuracy.
FEW_ROWS_GROWTH = 0.2
GROWTHS = (0.5, 0.1)
COSTLY_GROWTHS = (2.0, 0.3)
COSTLY_WORK = 1 << 21
# A class that outgrows the others by this share brings a renewal. At 0.1, collinear rows sorted by
# label lose 1.0, since the candidates start afresh too often.
CLASS_GROWTH = 0.25
# Time: but not before this share of the gap between renewals has passed.
LEAST_GAP_SHARE = 1 / 8
# Rows beyond a column's range bring a renewal once the sample should have this many of them. The
# chance that it has none is then e^-8.
OUT_OF_RANGE_ROWS = 8
# A batch with a class this many deviations too common is topped up, to at most this multiple.
# Without that, collinear rows sorted by label lose 1.6.
SKEW_SPREADS = 3
MOST_REPLAYED = 4
# As PACE. From 0.3 to 3, text moves by 0.15.
STREAM_PACE = 1.0
# As MOST_TRAVEL and LEAST_TRAVEL. At 30, collinear rows lose 0.2; at 0, text loses 0.8.
STREAM_TRAVEL = 200
LEAST_STREAM_TRAVEL = 4
# The running mean spans about the latest 16th of the stream. At 4, random flips cost 0.07 more.
MEAN_RECENCY = 16
# Time: it is updated after each window of rows. A window is this fraction of the stream, but has
# at least so many values for each weight of the models, and so many rows.
ITERATES_AVERAGED = 64
WINDOW_PER_WEIGHT = 0.25
LEAST_WINDOW_ROWS = 256
# The sigmoid candidates are dropped if they make this many deviations more errors than the period's
# start. Without that, tail flips sorted by label fall from 97% to 55%.
SIGMOID_DOUBT = 2
# The whitener is made for this many times the rows so far. At 1, collinear rows lose 0.13.
LOOK_AHEAD = 8


# Dask

# Rounds in a stage. From 10 to 16 the mean accuracy over 15 tasks moves by under 0.05 points.
DASK_ROUNDS = 12
# Rounds for a single candidate that is at least DASK_WIDE wide. With 12, a fit can take 24 more.
DASK_EASY_ROUNDS = 6
DASK_WIDE = 0.5
# A model is done when a round promises fewer nats than this, summed over the rows.
DASK_TOLERANCE = 0.02
# Stability: the longest first step, in units that make the curvature about 1.
DASK_FIRST_STEP = 0.25
# T in dask/_descent.py is this times visits times step, since a penalty holds a model nearer to its
# start than descent does. Over 15 tasks, 1 loses 0.14; 4 gains 0.1, but loses 0.3 on 569 rows.
DASK_TIME = 2.0


# The audit
# Effects are means over the tasks with real label errors, where F1 is that of the suspects.

# The least odds of a wrong label where the likelihood cannot be believed: up to so few rows a
# column, and at ROWS_PER_COLUMN. With none, F1 is 0.17 in place of 0.46. With 0.9 throughout, clean
# tables have about one more row in a hundred flagged.
HIDDEN_NOISE = (0.9, 0.5)
FEW_ROWS_PER_COLUMN = 3
# A common label multiplies them by up to this, as errors also inflate its scores. At 1, F1 is 0.01
# lower.
COMMONEST_LABEL = 1.5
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
# The narrow prior alone loses 0.6 points of accuracy, the wide alone 0.1, and neither 1.8.
MATRIX_VARIANCES = ((0.1, 0.1, 1.0), (0.5, 0.5, 6.0))
# Priors of its offsets and of a, b and g. Variances three times as wide move accuracy by under
# 0.1; the term g adds 0.005 of average precision.
OFFSET_VARIANCE = 0.4
SCALAR_MEANS = (0.8, 1.7, 0.2)
SCALAR_VARIANCES = (0.7, 1.5, 0.5)
# That of f. Without the term, next_batch(50) under 30% random flips loses 2.6 points, where with
# it it gains 0.7.
BELIEVED_VARIANCE = 0.3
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
