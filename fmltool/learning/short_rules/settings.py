"""The constants of the search for short rules."""

# What makes a system readable.
MOST_RULES, MOST_CONDITIONS = 30, 3
MOST_TERMS, USUAL_TERMS = 5, 3  # of a numeric input
WIDEST_TERM = 0.6  # the share of the rows above which `low` or `high` is split, to stay true
ROOMY_TERM = 0.4  # the same, while an input has fewer than the usual terms
OUTPUT_TERMS = 9
OUTPUT_PLAY = 0.35  # how far an output term may move, as a share of the way to its neighbour
MOST_LABELS = 4  # in one condition
LEAST_SUPPORT = 5  # rows' worth of strength
LEAST_VOTE = 0.02
CORNERS = 40  # about how many round numbers an input's edges can end at

# Penalties and priors, in the units of a log-likelihood.
RULE_PENALTY = 0.8
STEEPNESS_PENALTY = 1.0  # for each edge, times the logarithm of how many as steep would fit
EXTRA_TERM_PENALTY = 1.5  # for each beyond the usual terms
EXAGGERATION_PENALTY = 4e-4  # a row, times the squared z-score from a rule's mean to its number
CHOICE_PENALTY = 0.6  # for each condition, times the logarithm of the number of inputs
LABEL_PENALTY = 1.3  # times the logarithm of the number of sets of that many labels
MISSING_CLASS_PENALTY = 1000.0
MOVE_GAIN = 0.2  # that moving an edge must bring
CLASS_RIDGE = 0.4  # on a vote, in log-odds
NUMBER_RIDGE = 0.2  # on the logarithm of a weight
MOST_SAMPLE_SIZE = 5_000  # more rows buy no more rules
NEGLIGIBLE_ERROR = 1e-5  # as a share of the target's variance

# Distillation, for a number.
MOST_TO_DISTIL = (2_000, 40)  # rows and inputs
SYNTHETIC_ROWS = 1_500
SYNTHETIC_GAIN = 2.0  # the most that they multiply the sample size by

# The effort. It follows from the size of the table, never from the clock.
SEARCH_ROWS, FINAL_ROWS = 8_000, 50_000
BEAM_WIDTH, STEMS, FINDS_A_STEM = 4, 2, 12
SHORTLIST = 48  # mined rules whose gain is worked out beside the present rules
PATIENCE = 3  # rules that do not pay, before the start stops growing
POPULATION, GENERATIONS = 6, (10, 120)
WORK = 3.5e9  # generations × about the multiplications of one mutation
MUTATION_ODDS = {
    "add": 3,
    "replace": 2,
    "drop": 1,
    "change_condition": 3,
    "drop_condition": 1,
    "change_consequent": 2,
    "move": 2,
    "split": 1,
    "merge": 1.5,
}
MOVED_EDGES = 6  # in one mutation
PROMISING = 3.0  # how much a child may cost more than its parent, and still be worked on
CACHED_DEGREES = 5_000_000
