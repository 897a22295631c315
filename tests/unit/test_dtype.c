/* The 16-bit conversions, at every value and on both sides of every rounding boundary. */
#include "core/dtype.h"
#include "testing.h"

#include <math.h>

typedef struct format {
    float (*widen)(uint16_t);
    uint16_t (*narrow)(float);
    int fraction_bits, bias;
} format;

/* The definition. It gives the power of two past the largest value for infinity. */
static double value_of(const format *f, int bits) {
    int exponent = bits >> f->fraction_bits;
    int fraction = bits % (1 << f->fraction_bits);
    return ldexp(exponent ? fraction + (1 << f->fraction_bits) : fraction,
                 (exponent ? exponent : 1) - f->bias - f->fraction_bits);
}

static void check(format f) {
    int infinity = 0x7fff >> f.fraction_bits << f.fraction_bits;
    for (int bits = 0; bits < infinity; bits++) {
        float value = (float)value_of(&f, bits);
        float halfway = (float)((value + value_of(&f, bits + 1)) / 2);
        assert_true(f.widen(bits) == value && f.widen(bits | 0x8000) == -value);
        assert_int_equal(f.narrow(-value), bits | 0x8000);
        assert_int_equal(f.narrow(nextafterf(halfway, 0)), bits);
        assert_int_equal(f.narrow(halfway), bits + bits % 2);
        assert_int_equal(f.narrow(nextafterf(halfway, INFINITY)), bits + 1);
    }
    assert_true(f.widen(infinity) == INFINITY);
    assert_int_equal(f.narrow(-INFINITY), infinity | 0x8000);
    for (int bits = infinity + 1; bits <= 0x7fff; bits++)
        assert_true(isnan(f.widen(bits)));
    assert_true(isnan(f.widen(f.narrow(clf_bits_float(0x7f800001)))));
    assert_true(isnan(f.widen(f.narrow(clf_bits_float(0xffffffff)))));
}

TEST(float16) { check((format){clf_from_float16, clf_to_float16, 10, 15}); }
TEST(bfloat16) { check((format){clf_from_bfloat16, clf_to_bfloat16, 7, 127}); }

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(float16), cmocka_unit_test(bfloat16)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
