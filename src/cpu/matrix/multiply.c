/* Products that run at once, without a plan: all whose scratch fits the stack. */
#include "base/arithmetic.h"
#include "cpu/matrix/matrix.h"
#include "cpu/shared/parallel.h"

/* A tiny product is over before a second thread could help, and needs no blocks. Its work counts a
 * few more of each side, for the loads and stores. */
enum { TINY_WORK = 90000, TINY_MARGIN = 3, TINY_BUFFER_FLOATS = 4096 };

/* With no side longer, weighing the choices would take longer than the worst of them. */
enum { LONGEST_UNWEIGHED = 16, MOST_DOT_PRODUCTS = 64 };

/* One call of a kernel that writes c itself. */
typedef struct tiny {
    clf_matrices product;
    bool inner;
    int64_t b_column; /* b's own stride */
    clf_math math;
} tiny;

static inline void call_kernel(const clf_cpu *cpu, const tiny *t) {
    const clf_microkernel *kernel = t->inner ? &cpu->kernels->inner : &cpu->kernels->outer;
    clf_float_state callers = clf_float_state_enter(clf_may_flush(t->math));
    kernel->run.matrix(&t->product);
    clf_float_state_restore(callers);
}

/* Copies b so that its lines run the way that the kernel reads them, if it fits. Not inlined, so
 * that the buffer leaves the stack. */
static __attribute__((noinline)) bool stage_and_call(const clf_cpu *cpu, tiny *t) {
    _Alignas(64) float buffer[TINY_BUFFER_FLOATS];
    clf_matrices *p = &t->product;
    clf_dim side = {p->columns, t->b_column, 1, 0, 0};
    clf_dim sum = {p->depth, p->b_step, 1, 0, 0};
    clf_move move = {{t->inner ? sum : side, t->inner ? side : sum, {.size = 1}}, .from = p->b};
    int64_t lanes = cpu->kernels->lanes;
    int64_t pitch = (move.dim[0].size + lanes - 1) & -lanes;
    if (pitch * move.dim[1].size > TINY_BUFFER_FLOATS)
        return false;
    move.dim[1].to = pitch;
    move.transposes = move.dim[1].from == 1 && move.dim[1].size > 2;
    move.to = buffer;
    cpu->kernels->stage(&move);
    p->b = buffer;
    p->b_step = t->inner ? 1 : pitch;
    p->column_pitch = t->inner ? pitch : cpu->kernels->outer.columns;
    call_kernel(cpu, t);
    return true;
}

static int64_t stride_of(int64_t size, int64_t stride) { return size > 1 ? stride : 1; }

static inline clf_factor factor_of(const clf_gemm_desc *g, int f) {
    const clf_matrix_desc *own = f == CLF_A ? &g->a : &g->b;
    int64_t size = f == CLF_A ? g->m : g->n;
    return (clf_factor){{size, stride_of(size, f == CLF_A ? own->row_stride : own->column_stride),
                         stride_of(size, f == CLF_A ? g->c.row_stride : g->c.column_stride), 0, 0},
                        stride_of(g->k, f == CLF_A ? own->column_stride : own->row_stride),
                        {g->batch > 1 ? own->batch_stride : 0, 0},
                        CLF_FLOAT32};
}

typedef struct operands {
    const float *factor[2];
    float *c;
} operands;

static inline __attribute__((always_inline)) bool
multiply_tiny(const clf_cpu *cpu, const clf_gemm_desc *g, operands o, bool transposes, bool inner) {
    clf_factor a = factor_of(g, transposes), b = factor_of(g, !transposes);
    if (!inner && b.side.to != 1)
        return false;
    tiny t = {{.rows = a.side.size,
               .columns = b.side.size,
               .depth = g->k,
               .a = o.factor[transposes],
               .b = o.factor[!transposes],
               .c = o.c,
               .a_row = a.side.from,
               .a_step = a.step,
               .b_step = b.step,
               .column_pitch = inner ? b.side.from : cpu->kernels->outer.columns,
               .c_row = a.side.to,
               .c_column = b.side.to,
               .alpha = g->alpha,
               .beta = g->beta},
              inner,
              b.side.from,
              g->math};
    if ((inner ? b.step : b.side.from) != 1)
        return stage_and_call(cpu, &t);
    call_kernel(cpu, &t);
    return true;
}

static bool is_tiny(const clf_cpu *cpu, const clf_gemm_desc *g, bool inner) {
    return g->batch == 1 && g->k <= clf_matrix_deepest(cpu, inner) && !((g->m | g->n) >> 16) &&
           (g->m + TINY_MARGIN) * (g->n + TINY_MARGIN) * (g->k + TINY_MARGIN) <= TINY_WORK;
}

static __attribute__((noinline)) bool weigh_and_multiply(const clf_cpu *cpu, const clf_gemm_desc *g,
                                                         const float *a, const float *b, float *c) {
    /* Field by field: clearing the whole first would show in a tiny product's time. */
    clf_matrix_shape s;
    s.factor[CLF_A] = factor_of(g, CLF_A);
    s.factor[CLF_B] = factor_of(g, CLF_B);
    s.depth = g->k;
    s.batch[0] = (clf_dim){.size = g->batch, .to = g->c.batch_stride};
    s.batch[1] = (clf_dim){.size = 1};
    s.dtype = CLF_FLOAT32;
    s.math = g->math;
    s.epilogue = (clf_epilogue){.alpha = g->alpha, .beta = g->beta};
    clf_matrix_choice choice = clf_matrix_usual_choice(cpu, &s);
    if (is_tiny(cpu, g, choice.inner) &&
        multiply_tiny(cpu, g, (operands){{a, b}, c}, choice.transposes, choice.inner))
        return true;
    clf_matrix plan;
    clf_matrix_init(&plan, cpu, &s, choice);
    if (clf_scratch_workspace(1, clf_matrix_scratch_bytes(&plan)) > 0)
        return false;
    clf_matrix_run(&plan, a, b, &(clf_output){CLF_FLOAT32, &s.epilogue, c, NULL, NULL}, false,
                   NULL);
    return true;
}

bool clf_cpu_multiply(const clf_device *device, const clf_gemm_desc *g, const void *a,
                      const void *b, void *c) {
    if (g->dtype != CLF_FLOAT32)
        return false;
    const clf_cpu *cpu = clf_cpu_of(device);
    operands o = {{a, b}, c};
    if (g->batch == 1 && ((g->m - 1) | (g->n - 1) | (g->k - 1)) < LONGEST_UNWEIGHED) {
        if (g->a.column_stride == 1 && g->b.row_stride == 1 && g->m * g->n <= MOST_DOT_PRODUCTS)
            return multiply_tiny(cpu, g, o, false, true);
        if (g->c.column_stride == 1)
            return multiply_tiny(cpu, g, o, false, false);
        if (g->c.row_stride == 1)
            return multiply_tiny(cpu, g, o, true, false);
    }
    return weigh_and_multiply(cpu, g, a, b, c);
}
