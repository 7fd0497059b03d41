"""The audit's tuned constants. Each comment says what goes wrong without its constant."""

# From the labels alone

# The least odds of a wrong label where the noise matrix cannot be believed: with one row a column,
# and with ROWS_PER_COLUMN. Without them, most systematic errors pass for overlap between classes.
HIDDEN_NOISE = (0.95, 0.5)
# The same where it can be believed. A matrix without noise would otherwise rank no row.
LEAST_HIDDEN_NOISE = 0.002
# A label is rare below this fraction of a typical label's share, and then has lower odds.
# Otherwise the right labels of a rare class lead the list, ahead of its missed rows.
RARE_LABEL = 0.15
# Hidden errors flatten the scores, and this power undoes that. Clean tables look noisier without.
SHARPENING = 1.5
# The matrix comes to be believed as it explains this share of the contradicted labels. Otherwise
# hidden noise is added to random flips that it has already counted.
EXPLAINED_RANGE = (0.5, 0.75)
# Overlap is believed with this many rows of the second largest class for each column, which is a
# usual rule for a logistic fit that needs no shrinkage.
ROWS_PER_COLUMN = 50
# The log-likelihood gain, in nats, that counts as more than chance. Every test in the audit uses
# it: whether the scores predict the labels, whether they lack fit, and where to cut a stratum.
SIGNIFICANT_NATS = 8
# The gain asked of the scores is kept within these shares of the labels' entropy. Otherwise a
# small table could never pass, and a huge one would pass on a useless signal.
SIGNAL_RANGE = (0.01, 0.25)
# Clusters lie apart if under this share of their rows has over this chance of being in another.
# Otherwise some wrong labels at the edge of a distant cluster pass for overlap.
BETWEEN_CLUSTERS = 0.01
# A table of under this many rows is dealt into folds several times. Otherwise a seventh of its
# suspects owe their place to the deal.
REPEATED_ROWS = 1000
# The record of a model or a voter means something from this many rows on. With fewer, it seems as
# good as its luck, and two voters may agree throughout by chance.
TELLING_ROWS = 30
# Where the noise cannot be measured, this share of the labels is taken to be drawn at random.
ASSUMED_NOISE = 0.2
# The least probability in a likelihood, so that one row cannot decide between two models.
LEAST_CHANCE = 1e-3

# From checked rows. The letters are those of the model in correction.py.

# The prior variances of D that are tried. Few checks need the first, and many classes the last.
FEATURE_VARIANCES = (1.0, 6.0, 32.0)
# That of the offsets c, which let the true classes have other sizes than the labels. That of B is a
# tenth of D's, up to this. Without B, errors that depend on the class go unlearnt.
OFFSET_VARIANCE = 0.5
# The prior means of a and b, which make a few checks start from the scores and the label. Those of
# f and g are 0, and all four have the variance 1.
SCALAR_MEANS = (1.0, 2.0)
# The prior variance of the slope with which held-out checks recalibrate the odds of a wrong label.
# Without that slope, a model that fits noise miscounts the errors.
SLOPE_VARIANCE = 0.1
# Fewer checks than about this count for less, so that one slip cannot overturn the other labels.
FEW_VERIFIED_ROWS = 15
# Prior odds that wrong rows were favoured for checking. Higher ones mistake honest checks for
# complaints, and lower ones miss complaints.
COMPLAINT_ODDS = 0.02
# Among complaints the true rate is taken at this quantile, since to correct right labels costs far
# more than to leave wrong ones.
CAUTIOUS_QUANTILE = 0.1
# Checks are related to their rows if they agree with the labels (by Cohen's kappa), or a model
# explains their entropy, to this share. A higher one would refuse honest checks of poor labels.
LEAST_RELATION = 0.2

# The interval and the next batch

# Rows are cut into this many bands by their chance of being wrong, which narrows the interval.
INTERVAL_BANDS = 3
# A batch is picked from a pool of this many rows a pick. A smaller pool teaches the model less.
POOL_PER_PICK = 8
# A report keeps this many rows for the pool, whose cost is quadratic in them.
LARGEST_POOL = 2000
# This share of a batch is spread over all rows. Without it, the interval is twice as wide.
EVEN_SHARE = 0.2

# Known class shares and counts of errors

# The prior variance of a shift in log-odds, in squared nats. Without it, a share that is off by one
# row drives the boundary across the whole gap between classes that lie apart.
SHIFT_VARIANCE = 10
