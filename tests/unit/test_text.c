/* Problem strings. */
#include "planning.h"

static const char *respelled(const char *text) {
    static char canonical[CLF_CONV_TEXT_SIZE];
    clf_conv_desc conv = parsed(text);
    assert_ok(clf_conv_format(&conv, canonical, sizeof canonical));
    return canonical;
}

TEST(words_set_their_fields) {
    clf_conv_desc conv = parsed("n2,c6,10x20,k9,f3x5,s2x1,p1:0x2,d1x2,g3,bf16,nhwc,bwd-data");
    const int64_t fields[] = {
        conv.rank,         conv.batch,        conv.in_channels, conv.input[0],  conv.input[1],
        conv.out_channels, conv.filter[0],    conv.filter[1],   conv.stride[0], conv.pad_before[0],
        conv.pad_after[0], conv.pad_after[1], conv.dilation[1], conv.groups,    conv.dtype,
        conv.layout,       conv.direction};
    const int64_t expected[] = {
        2, 2, 6, 10, 20, 9, 3, 5, 2, 1, 0, 2, 2, 3, CLF_BFLOAT16, CLF_NHWC, CLF_BACKWARD_DATA};
    assert_memory_equal(fields, expected, sizeof expected);
    int64_t output[CLF_MAX_RANK];
    double flops;
    assert_ok(clf_conv_output_size(&conv, output));
    assert_ok(clf_conv_flops(&conv, &flops));
    assert_int_equal(output[0], 5);
    assert_int_equal(output[1], 16);
    assert_true(flops == 2.0 * 2 * 9 * 5 * 16 * 2 * 3 * 5);
}

TEST(canonical_strings_come_back_unchanged) {
    static const char *const strings[] = {
        "n1,c320,64x64,k320,f3,p1,fp16,nchw",
        "n0,c4,100,k8,f7,s2,p6:0,d3,g4,fp32,strict,nhwc,bwd-weights,alpha=0,beta=0.1",
        "n2,c4,3x4x5,k4,f1x2x3,s2,transposed,op1x0x1,bf16,nchw,w=nhwc,bias,gelu",
        "n2,c2,4,k2,f1,fp32,tf32,nchw,x=0:-4:1,r=nhwc,unaligned,residual=-2,clamp=-1:1e+30"};
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        assert_string_equal(respelled(strings[i]), strings[i]);
}

TEST(loose_spellings_have_one_canonical_form) {
    assert_string_equal(respelled(" F3x3 K8\tc4,,9X9 s1 same "), "n1,c4,9x9,k8,f3,p1,fp32,nchw");
    assert_string_equal(respelled("c1,9,k1,f4,same,nwc"), "n1,c1,9,k1,f4,p1:2,fp32,nhwc");
}

TEST(a_bad_string_is_explained) {
    static const char *const cases[][2] = {{"", "input channels"},
                                           {"c4,k4,f3", "input size"},
                                           {"c4,8x8,k4", "filter"},
                                           {"c4,8x8,k4,f3,int8", "'int8'"},
                                           {"c4,8x8,k4,f3,s0", "stride is 0"},
                                           {"c4,8x8,k4,f3x3x3", "filter has 3 values"},
                                           {"c4,8x8x8x8,k4,f3", "'8x8x8x8'"},
                                           {"c99999999999999999999,8,k4,f3", "cannot read"},
                                           {"c4,8x8,k4,f3,x=1:2", "x= needs 4 strides"},
                                           {"c4,8x8,k4,f3,same,p1", "both"},
                                           {"c4,8x8,k4,f9", "larger than the padded input"}};
    clf_conv_desc conv = {.size = sizeof conv};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_refused(clf_conv_parse(cases[i][0], &conv), CLF_INVALID_ARGUMENT, cases[i][1]);
    char small[8];
    conv = parsed(MOCK_PROBLEM);
    assert_refused(clf_conv_format(&conv, small, sizeof small), CLF_INVALID_ARGUMENT, "capacity");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_set_their_fields),
        cmocka_unit_test(canonical_strings_come_back_unchanged),
        cmocka_unit_test(loose_spellings_have_one_canonical_form),
        cmocka_unit_test(a_bad_string_is_explained),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
