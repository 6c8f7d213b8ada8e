/* The least program that calls pd_evaluate, for its flash. With -DEMPTY, the program without it. */
#include "pd.h"

volatile pd_real given[2], kept;

int main(void) {
    pd_real inputs[2] = {given[0], given[1]}, outputs[1] = {0};
#ifndef EMPTY
    pd_evaluate(inputs, outputs);
#endif
    kept = outputs[0];
    (void)inputs;
    return 0;
}
