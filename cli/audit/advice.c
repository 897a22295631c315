/* Which of MIOpen's settings would have helped, judged by the records themselves. */
#include "audit/audit.h"
#include "output.h"

/* A saving below this share of the search is not worth a setting. */
#define WORTHWHILE_SHARE 0.05

static audit_advice drop_naive(const audit *study, int direction) {
    static const char *const suffixes[] = {"FWD", "BWD", "WRW"};
    const audit_naive *naive = &study->naive[direction];
    audit_advice advice = {.saves_ms = naive->ms};
    snprintf(advice.setting, sizeof advice.setting, "MIOPEN_DEBUG_CONV_DIRECT_NAIVE_CONV_%s=0",
             suffixes[direction]);
    snprintf(advice.benefit, sizeof advice.benefit, "saves %s, %.0f%% of the search",
             show_ms(naive->ms).text, 100 * naive->ms / study->total_ms);
    if (naive->only_choice)
        snprintf(advice.cost, sizeof advice.cost,
                 "NOT SAFE: %ld problem%s with no other solver would fail", naive->only_choice,
                 plural(naive->only_choice));
    else if (naive->won)
        snprintf(advice.cost, sizeof advice.cost, "%ld problem%s would run slower, by %s in all",
                 naive->won, plural(naive->won), show_ms(naive->lost_ms).text);
    else
        snprintf(
            advice.cost, sizeof advice.cost,
            "nothing here, as naive never won; a new problem that only naive can do would fail");
    return advice;
}

size_t audit_advise(const audit *study, audit_advice advice[AUDIT_MOST_ADVICE]) {
    size_t count = 0;
    for (int direction = 0; direction < AUDIT_DIRECTIONS; direction++)
        if (study->naive[direction].ms > WORTHWHILE_SHARE * study->total_ms)
            advice[count++] = drop_naive(study, direction);
    if (count)
        advice[count++] = (audit_advice){
            .setting = "MIOPEN_SEARCH_CUTOFF=1",
            .benefit = "skips naive once the best time so far is over 5 ms",
            .cost = "only newer MIOpen has it, and naive is still timed on faster problems"};
    audit_advice *fast = &advice[count++];
    *fast = (audit_advice){
        .setting = "MIOPEN_FIND_MODE=FAST",
        .cost =
            "a problem without a record gets a guess, which can be naive when workspace is short",
        .saves_ms = study->total_ms};
    snprintf(fast->benefit, sizeof fast->benefit,
             "keeps using these records and never searches, which would have saved %s",
             show_ms(study->total_ms).text);
    return count;
}
