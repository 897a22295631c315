/* Runs a forward plan: for each item its box, and then each chunk's products. */
#include "cpu/bf16/forward/forward.h"
#include "cpu/shared/parallel.h"

/* What may stay in the level 1 cache while the other operand goes past. */
enum { LEVEL1_HALVES = 12 << 10 };

typedef struct run {
    const clf_bf16 *plan;
    clf_nest_tensors tensors; /* w is tiled if the plan's weights are ready */
} run;

typedef struct chores {
    const clf_bf16_kernels *kernels;
    clf_finishing finishing;
    int finished_rows, rows_at_once;
    clf_fetcher weights, box;
} chores;

/* An item under way. */
typedef struct task {
    const run *r;
    clf_bf16_scratch s;
    clf_bf16_item item, next; /* the second has no panels if it is not known */
    bool fetches_weights;
    clf_tile_product product;
    chores chores;
} task;

static void finish_rows(chores *c, int count) {
    c->kernels->finish(&c->finishing, c->finished_rows, count);
    c->finished_rows += count;
}

static void do_chore(void *data) {
    chores *c = data;
    if (c->finished_rows < CLF_BF16_PANEL)
        finish_rows(c, c->rows_at_once);
    if (c->weights.pace)
        clf_fetch(&c->weights);
    if (c->box.pace)
        clf_fetch(&c->box);
}

static clf_bf16_item item_at(const clf_bf16 *plan, int64_t number) {
    clf_bf16_item item;
    item.group = clf_bf16_cut(plan->total, plan->size, CLF_PANELS, number, item.start, item.count);
    return item;
}

/* Where an item's outputs for a panel start, in y or the residual. */
static int64_t origin(const clf_problem *p, const clf_strides *s, const clf_bf16_item *item,
                      int64_t panel) {
    return item->group * s->group + panel * CLF_BF16_PANEL * s->channel +
           clf_bf16_box_offset(p, s, item->start);
}

/* A phase without taps is one chunk. */
static clf_bf16_chunk chunk_at(const clf_bf16 *plan, const clf_bf16_phase *phase, int64_t group,
                               int64_t panel, int64_t block) {
    int64_t left = plan->channel_blocks - block;
    return (clf_bf16_chunk){phase, group, panel, block,
                            phase->taps ? clf_min(plan->chunk_blocks, left) : left};
}

/* Gives the item that has it, or NULL. */
static const clf_bf16_item *next_chunk(const task *t, clf_bf16_chunk *c) {
    const clf_bf16 *plan = t->r->plan;
    const clf_bf16_item *item = &t->item;
    if (c->first_block + c->blocks < plan->channel_blocks)
        *c = chunk_at(plan, c->phase, c->group, c->panel, c->first_block + c->blocks);
    else if (c->phase + 1 < plan->phases + plan->phase_count)
        *c = chunk_at(plan, c->phase + 1, c->group, c->panel, 0);
    else if (c->panel + 1 < item->start[CLF_PANELS] + item->count[CLF_PANELS])
        *c = chunk_at(plan, plan->phases, c->group, c->panel + 1, 0);
    else if ((item = &t->next)->count[CLF_PANELS])
        *c = chunk_at(plan, plan->phases, item->group, item->start[CLF_PANELS], 0);
    else
        return NULL;
    return item;
}

static void aim_finishing(const task *t, const clf_bf16_chunk *c, clf_finishing *f) {
    const clf_problem *p = &t->r->plan->problem;
    const clf_output *y = &t->r->tensors.y;
    int64_t filter = c->panel * CLF_BF16_PANEL;
    f->filters = (int)clf_min(CLF_BF16_PANEL, p->out_channels - filter);
    f->out = (uint16_t *)y->out + origin(p, &p->y, &t->item, c->panel) + c->phase->y;
    f->residual = clf_element(CLF_BFLOAT16, y->residual,
                              origin(p, &p->residual, &t->item, c->panel) + c->phase->residual);
    f->bias = clf_element(CLF_BFLOAT16, y->bias, t->item.group * p->out_channels + filter);
}

/* Leaves a block's sums to the next chores. `leap` leads to the next panel's outputs. */
static void leave_to_finish(task *t, int64_t index, float *sums, int64_t leap) {
    const clf_bf16_block *block = &t->s.blocks[index];
    clf_finishing *f = &t->chores.finishing;
    f->given = sums;
    f->sums = f->by_filter == t->r->plan->choice.turns_pixels ? sums : t->s.transposed;
    f->runs = block->runs;
    f->run_count = block->run_count;
    f->ahead = (index + 1 < *t->s.block_count ? block[1].runs->to : leap) - block->runs->to;
    t->chores.finished_rows = 0;
}

static void multiply_chunk(task *t, const clf_bf16_chunk *c) {
    const clf_bf16 *plan = t->r->plan;
    const clf_problem *p = &plan->problem;
    clf_tile_product *product = &t->product;
    bool turns = plan->choice.turns_pixels;
    clf_tile_operand *pixels = turns ? &product->right : &product->left;
    clf_tile_operand *weights = turns ? &product->left : &product->right;
    *weights = clf_bf16_take_chunk(plan, c, t->r->tensors.w, t->s.chunk);
    weights->offsets = t->s.weight_offsets;
    pixels->offsets = t->s.pixel_offsets + clf_bf16_first_step(plan, c);
    product->steps = c->blocks * c->phase->taps;
    product->adds = c->first_block > 0;
    int64_t blocks = *t->s.block_count, calls = clf_chores_in(product->steps);
    int64_t finishing_calls = plan->cpu->bf16->has_tile_registers ? calls : 1;
    t->chores.rows_at_once = finishing_calls >= 4 ? 8 : finishing_calls >= 2 ? 16 : 32;

    clf_bf16_chunk next = *c;
    const clf_bf16_item *owner = next_chunk(t, &next);
    if (owner && t->fetches_weights && blocks > 1 && next.phase->taps)
        clf_bf16_fetch_chunk(plan, &next, t->r->tensors.w, blocks * calls, &t->chores.weights);
    bool ends = c->first_block + c->blocks == plan->channel_blocks;
    product->short_steps = ends * c->phase->taps;
    int64_t filters = p->out_channels - c->panel * CLF_BF16_PANEL;
    uint32_t idle_filters = filters < CLF_BF16_PANEL ? ~0U << filters : 0;
    int64_t leap = owner && ends ? origin(p, &p->y, owner, next.panel) + next.phase->y -
                                       c->phase->y - origin(p, &p->y, &t->item, c->panel)
                                 : 0;
    for (int64_t i = 0; i < blocks; i++) {
        float *sums = t->s.sums + (c->blocks < plan->channel_blocks ? i * CLF_BLOCK_SUMS : 0);
        pixels->tile[0] = t->s.blocks[i].tile[0];
        pixels->tile[1] = t->s.blocks[i].tile[1];
        product->idle_rows = turns ? idle_filters : ~t->s.blocks[i].lanes;
        product->sums[0] = sums;
        product->sums[1] = sums + CLF_BLOCK_SUMS / 2;
        plan->cpu->bf16->multiply(product);
        if (ends && i == 0)
            aim_finishing(t, c, &t->chores.finishing);
        if (ends)
            leave_to_finish(t, i, sums, leap);
    }
}

/* Taps read the same pixels again, and so do panels if the box is small. */
static clf_streamed streamed_operand(const clf_bf16 *plan) {
    int64_t box = plan->most_tiles * CLF_TILE_LANES * plan->channel_blocks * CLF_TILE_CHANNELS;
    bool keeps_weights = clf_bf16_chunk_halves(plan) <= LEVEL1_HALVES && box > LEVEL1_HALVES;
    return keeps_weights == plan->choice.turns_pixels ? CLF_STREAMS_RIGHT : CLF_STREAMS_LEFT;
}

static void set_up(task *t) {
    const clf_bf16 *plan = t->r->plan;
    const clf_problem *p = &plan->problem;
    t->product = (clf_tile_product){.streamed = streamed_operand(plan),
                                    .pitch = CLF_BF16_PANEL,
                                    .empty_lines = (-p->in_channels & (CLF_TILE_CHANNELS - 1)) / 2,
                                    .chore = do_chore,
                                    .chore_data = &t->chores};
    (plan->choice.turns_pixels ? &t->product.right : &t->product.left)->line_pitch =
        clf_bf16_stages_pixels(plan) ? plan->line_pitch : p->stride[2] * p->x.axis[2];
    chores *c = &t->chores;
    c->kernels = plan->cpu->bf16;
    c->finishing = (clf_finishing){.by_filter = clf_bf16_writes_by_filter(plan),
                                   .pixel = {.to = p->y.axis[2], .residual = p->residual.axis[2]},
                                   .filter = {.to = p->y.channel, .residual = p->residual.channel},
                                   .epilogue = t->r->tensors.y.epilogue};
    c->finished_rows = CLF_BF16_PANEL;
    c->weights.pace = c->box.pace = 0;
}

static void fetch_next_box(task *t) {
    const clf_bf16 *plan = t->r->plan;
    const clf_problem *p = &plan->problem;
    const clf_bf16_item *next = &t->next;
    int64_t calls = t->item.count[CLF_PANELS] * *t->s.block_count *
                    clf_chores_in(plan->channel_blocks * plan->taps);
    clf_bf16_region inputs = {next->start, next->count, next->group * p->x.group, plan->channels};
    clf_bf16_fetch_inputs(p, p->filter[2] * plan->folded_taps, inputs, t->r->tensors.x, calls,
                          &t->chores.box);
}

/* The worker's memo is the box that its scratch holds. */
static void take_box(const task *t, int64_t box, clf_worker *worker) {
    const clf_bf16 *plan = t->r->plan;
    const clf_bf16_scratch *s = &t->s;
    if (worker->memo < 0) {
        clf_bf16_list_steps(plan, s);
        /* Lanes without sums go through the epilogue too, and stray subnormals would slow it. */
        memset(s->sums, 0, (size_t)(s->transposed + CLF_BLOCK_SUMS - s->sums) * sizeof(float));
    }
    if (worker->memo == box)
        return;
    worker->memo = box;
    if (clf_bf16_stages_pixels(plan))
        clf_bf16_stage_box(plan, &t->item, t->r->tensors.x, s);
    clf_bf16_list_blocks(plan, &t->item, t->r->tensors.x, s);
}

static void run_item(const void *data, int64_t number, clf_worker *worker) {
    task t;
    t.r = data;
    const clf_bf16 *plan = t.r->plan;
    t.s = clf_bf16_carve_scratch(plan, worker->scratch);
    t.item = item_at(plan, number);
    t.next = number + 1 < worker->end ? item_at(plan, number + 1) : (clf_bf16_item){0};
    t.fetches_weights =
        worker->memo < 0 || (int64_t)clf_bf16_weight_bytes(plan) > plan->cpu->level2_bytes / 4;
    take_box(&t, number / plan->cuts[CLF_PANELS], worker);
    set_up(&t);
    if (t.next.count[CLF_PANELS] && t.next.start[CLF_PANELS] == 0)
        fetch_next_box(&t);
    clf_bf16_chunk chunk = chunk_at(plan, plan->phases, t.item.group, t.item.start[CLF_PANELS], 0);
    do
        multiply_chunk(&t, &chunk);
    while (next_chunk(&t, &chunk) == &t.item);
    finish_rows(&t.chores, CLF_BF16_PANEL);
}

void clf_bf16_run(const clf_bf16 *plan, const clf_nest_tensors *tensors, void *workspace) {
    run r = {plan, *tensors};
    clf_job job = {.run = run_item,
                   .data = &r,
                   .kernel = &plan->cpu->bf16->unit,
                   .items = plan->items,
                   .threads = plan->threads,
                   .math = plan->problem.math,
                   .scratch_bytes = clf_bf16_carve_scratch(plan, NULL).bytes,
                   .workspace = workspace};
    clf_prepare_and_run(plan->cpu, &job, plan->choice.prepares ? clf_bf16_pack : NULL, plan,
                        &r.tensors.w);
}
