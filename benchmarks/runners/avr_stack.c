/* The stack that pd_evaluate takes on a grid of inputs, found by painting the free memory first.
 * It also runs the self-test. SCALE is as in avr_cycles.c. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <stdlib.h>
#include "pd.h"

static volatile pd_real given[2], kept;

static void print(const char *text) {
    for (; *text; text++) {
        while (!(UCSR0A & (1 << UDRE0))) {}
        UDR0 = *text;
    }
}

static __attribute__((noinline)) void call(void) {
    pd_real inputs[2] = {given[0], given[1]}, outputs[1];
    pd_evaluate(inputs, outputs);
    kept = outputs[0];
}

static __attribute__((noinline)) int failures(void) { return pd_self_test(); }

int main(void) {
    volatile uint8_t *top = (uint8_t *)SP, *at;
    char digits[8];
    for (at = top - 1000; at <= top; at++) *at = 0xA5;
    for (int row = 0; row < 121; row++) {
        given[0] = (pd_real)(0.19f * SCALE * (row / 11 - 5));
        given[1] = (pd_real)(0.19f * SCALE * (row % 11 - 5));
        call();
    }
    for (at = top - 1000; *at == 0xA5; at++) {}
    UCSR0B = 1 << TXEN0;
    print("stack "), print(itoa(top - at + 1, digits, 10));
    print(" failures "), print(itoa(failures(), digits, 10)), print("\n");
    cli();
    sleep_mode();
}
