#include "base/pool.h"
#include "testing.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 3, MOST_TASKS = 9 };

static void count_call(void *calls, int32_t index) { ((int *)calls)[index]++; }

static void *runs_each_task_once(void *pool) {
    for (int round = 0; round < 400; round++) {
        int calls[MOST_TASKS] = {0};
        int count = round % (MOST_TASKS + 1);
        clf_pool_run(pool, count, count_call, calls);
        for (int i = 0; i < MOST_TASKS; i++)
            if (calls[i] != (i < count))
                return NULL;
    }
    return pool;
}

/* Returns only once all tasks have begun, which takes a thread for each. */
static void meet(void *arrived, int32_t index) {
    (void)index;
    atomic_fetch_add((atomic_int *)arrived, 1);
    while (atomic_load((atomic_int *)arrived) < THREADS)
        sched_yield();
}

static void use_all_threads(clf_pool *pool) {
    atomic_int arrived = 0;
    alarm(60);
    clf_pool_run(pool, THREADS, meet, &arrived);
    alarm(0);
}

static int open_pool(void **state) { return clf_pool_create(THREADS, (clf_pool **)state); }

static int close_pool(void **state) {
    clf_pool_destroy(*state);
    return 0;
}

TEST(callers_may_share_a_pool) {
    pthread_t callers[3];
    for (int i = 0; i < 3; i++)
        assert_int_equal(pthread_create(&callers[i], NULL, runs_each_task_once, *state), 0);
    for (int i = 0; i < 3; i++) {
        void *right;
        pthread_join(callers[i], &right);
        assert_non_null(right);
    }
}

TEST(idle_workers_sleep_and_wake) {
    use_all_threads(*state);
    usleep(50000);
    clock_t before = clock();
    usleep(200000);
    assert_true(clock() - before < CLOCKS_PER_SEC / 50);
    use_all_threads(*state);
}

TEST(a_forked_child_gets_threads_of_its_own) {
#ifdef __SANITIZE_THREAD__
    skip(); /* ThreadSanitizer forbids new threads after a fork. */
#endif
    use_all_threads(*state);
    for (int uses = 0; uses <= 1; uses++) {
        pid_t child = fork();
        if (child == 0) {
            if (uses)
                use_all_threads(*state);
            bool right = !uses || runs_each_task_once(*state);
            clf_pool_destroy(*state);
            _exit(!right);
        }
        int status = -1;
        waitpid(child, &status, 0);
        assert_int_equal(status, 0);
    }
    use_all_threads(*state);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(callers_may_share_a_pool),
        cmocka_unit_test(idle_workers_sleep_and_wake),
        cmocka_unit_test(a_forked_child_gets_threads_of_its_own),
    };
    return cmocka_run_group_tests(tests, open_pool, close_pool);
}
