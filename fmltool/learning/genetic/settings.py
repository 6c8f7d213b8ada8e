"""The constants of the genetic algorithm."""

from typing import NamedTuple

# The length of a run. It follows from an estimate of the work, never from the clock, so that a
# seed gives the same result on every machine.
NANOSECONDS = 4.5e9  # of breeding on up to 1,000 rows
POPULATIONS = (24, 96)
GENERATIONS = (10, 1000)
WANTED_GENERATIONS = 200  # a smaller population is better than fewer generations than this
HALL_OF_FAME = 5

# Tuning on a loss.
EVALUATIONS = 2_000  # nothing tells how slow a simulation is
LOSS_POPULATIONS = (8, 32)
SPACING_SHARE, SPACING_EVALUATIONS = 0.3, 160  # the most for the first stage
INPUT_STEPS = (1.3, 0.35)  # there: of all inputs together, and of one against the others
UNDOING_SHARE = 0.02
SURPLUS = 3  # children bred for each one that is simulated, as many are known or unwanted
NEAR_REST, REST_PROBES = (0, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5), 200  # shares of the way to the ends
TRUST = 0.07  # by how much the answers there may change in breeding
OUTSIDE_SHARE, OUTSIDE_GAIN = 0.1, 0.25  # of other children that are tried, and what they must gain
MOST_IDLE_GENERATIONS = 50  # in a row without a new candidate
LOSS_DIGITS = 4  # of a variable's range; candidates are rounded before they are scored

# The rows that each stage sees. More hardly change a system that is small enough to read.
START_ROWS = 50_000
BREEDING_ROWS = 4_000
REFINING_ROWS = 20_000
VALIDATION, FEWEST_VALIDATION_ROWS = 0.15, 20
SYNTHETIC_ROWS, MOST_ROWS_FOR_SYNTHESIS = 600, 2_000
CHAIN_PROBES, DATA_PROBES = 1_024, 48  # sampled inputs, on which some rule should go on firing

# The rules for a system that has none.
FIRST_RULES, MOST_RULES = 27, 60

# Crossover and mutation.
MUTATION_ODDS = {
    "edge": 3.0,
    "consequent": 1.5,
    "creation": 3.0,
    "condition": 0.5,
    "drop": 0.5,
    "weight": 1.0,
}
CONDITION_ODDS_FROM_DATA = 2.5  # there every rule's conditions may change
SECOND_MUTATION_RATE = 0.15
MUTATION_ATTEMPTS = 4
FIRST_MUTATIONS = 3  # that spread the first generation around the start
WHOLE_EDGE_RATE = 0.3  # of moving two neighbouring corners, not one
SHIFT_RATE = 0.1  # of moving a term towards a row with a large error, in a crossover
BLEND_REACH = 1.5  # how far towards and beyond the partner a child may lie
FINEST_STEP = 0.01  # as a share of a gene's step
LIGHTEST = 0.02  # the least weight of a rule that is kept, as a share of its full weight
MOST_INPUTS = 24  # that a new rule can choose its conditions from

# Local refinement.
REFINE_EVERY = 15  # generations
MOST_REFINED_GENES = 320  # at a time
FINAL_REFINING_SHARE, FINAL_STEPS = 0.25, (1, 15)


class PenaltyRates(NamedTuple):
    """In the units of a log-likelihood."""

    rule: float
    condition: float
    consequent: float  # for changing an author's
    drop: float  # for dropping an author's rule
    usual_move: float  # the share of a gene's usual range that costs 1


AUTHORED_RATES = PenaltyRates(rule=5.0, condition=1.5, consequent=2.0, drop=5.0, usual_move=0.7)
# Synthetic rows keep a system from the data from overfitting, and it has no author to respect.
DATA_RATES = PenaltyRates(rule=1.5, condition=0.5, consequent=0.0, drop=0.0, usual_move=1.0)
IDLE_RULE_PENALTY = 0.01  # in the final pruning, for an author's rule that the rows test
UNANSWERED_PENALTY = 6.0  # for a row on which no rule fires
MOST_SAMPLE_SIZE = 3_000  # more rows buy no more complexity, so the result stays readable
