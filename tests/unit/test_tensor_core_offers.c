/* What the tensor-core solvers offer, which needs no GPU. */
#include "core/describe.h"
#include "gpu/nvidia/forward.h"
#include "gpu/nvidia/product/plan.h"
#include "gpu/nvidia/solvers.h"
#include "gpu/portable/solvers.h"
#include "testing.h"

static clf_gpu hopper = {.device = {.threads = 132,
                                    .peak_flops = 6.7e13,
                                    .matrix_flops = 1e15,
                                    .bytes_per_second = 3.3e12},
                         .api = CLF_GPU_CUDA,
                         .wave_size = 32,
                         .max_block_threads = 1024,
                         .max_shared_bytes = 227 << 10};

static clf_candidates offers;

static clf_problem ask(const clf_solver *solver, const char *text) {
    clf_conv_desc conv = {.size = sizeof conv};
    clf_problem problem;
    assert_ok(clf_conv_parse(text, &conv));
    assert_ok(clf_problem_from_conv(&conv, &problem));
    clf_clear_candidates(&offers, SIZE_MAX);
    clf_ask_solver(solver, &hopper.device, &problem, &offers);
    return problem;
}

/* In one block, these 150,000 terms would drift past TF32's bound. */
TEST(a_very_long_sum_is_split_or_declined) {
    for (int i = 0; i < 2; i++) {
        const clf_solver *solver = i ? &clf_mma_solver : &clf_wgmma_solver;
        ask(solver, "c150000,4x4,k8,f1,tf32,nhwc");
        assert_true(offers.count > 0);
        for (int j = 0; j < offers.count; j++)
            assert_true(offers.item[j].config.value[CLF_FORWARD_SPLITS] >= 5);
        ask(solver, "c2000000,4x4,k8,f1,tf32,nhwc");
        assert_int_equal(offers.count, 0);
    }
    ask(&clf_wgmma_solver, "n64,c2048,32x32,k64,f5,tf32,nhwc");
    assert_true(offers.count > 0);
}

TEST(copies_of_the_input_keep_the_workspace_modest) {
    static const char *const problems[] = {"n256,c512,27x27,k1024,f1,fp16",
                                           "n256,c512,27x27,k1024,f1,fp16,bwd-weights"};
    for (int i = 0; i < 2; i++) {
        ask(i ? &clf_wgmma_gradient_solver : &clf_wgmma_solver, problems[i]);
        assert_true(offers.count > 0);
        for (int j = 0; j < offers.count; j++)
            assert_true(offers.item[j].workspace_bytes <= 64 << 20);
    }
}

/* When x turns out to be misaligned, the kernel reads a slot for each position of its tile. */
TEST(a_slab_of_rows_is_no_shorter_than_its_tile) {
    clf_problem problem = ask(&clf_wgmma_solver, "n5,c32,90,k8,f2,s2,fp16,nhwc");
    clf_tc_tiling tiling = clf_tc_tiling_of(&problem, CLF_TC_TMA_ROWS, 0, 45);
    assert_int_equal(clf_slab_slots(&problem, &tiling, 256), 256);
}

TEST(a_product_splits_a_long_gradient_within_the_workspace) {
    static const char *const problems[] = {"n64,c64,112x112,k64,f3,p1,fp16,nhwc,bwd-weights",
                                           "n64,c1024,56x56,k2048,f1,fp16,nhwc,bwd-weights"};
    for (int i = 0; i < 2; i++) {
        ask(&clf_wgmma_product_solver, problems[i]);
        assert_true(offers.count > 0);
        for (int j = 0; j < offers.count; j++) {
            assert_true(offers.item[j].config.value[CLF_PRODUCT_SPLITS] >= (i ? 4 : 13));
            assert_true(offers.item[j].workspace_bytes <= 64 << 20);
        }
    }
}

/* Each group would write a few bytes of every sector, which takes 13 times as long. */
TEST(narrow_groups_with_channels_last_are_left_to_the_stencil) {
    static const char problem[] = "n42,c224,96x96,k224,f3,s4,p1,g224,bf16,nhwc,bwd-data";
    ask(&clf_gpu_stencil_solver, problem);
    double stencil = offers.item[0].seconds;
    ask(&clf_wgmma_solver, problem);
    assert_true(offers.count > 0 && offers.item[0].seconds > 2 * stencil);
}

int main(void) {
    hopper.architecture = clf_gpu_architecture_of("sm_90", "NVIDIA H100");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_very_long_sum_is_split_or_declined),
        cmocka_unit_test(a_slab_of_rows_is_no_shorter_than_its_tile),
        cmocka_unit_test(a_product_splits_a_long_gradient_within_the_workspace),
        cmocka_unit_test(narrow_groups_with_channels_last_are_left_to_the_stencil),
        cmocka_unit_test(copies_of_the_input_keep_the_workspace_modest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
