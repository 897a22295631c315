/* Holds seeded mutations of good problem strings and records to the fuzzer's properties. */
#include "base/arithmetic.h"
#include "base/random.h"
#include "library_properties.h"

#include <stdio.h>
#include <string.h>

enum { CASES = 20000, CAPACITY = 512 };

static const char *const seeds[] = {
    "n1,c320,64x64,k320,f3,p1,fp16,nchw",
    "n2,c4,100,k8,f7,s2,p6:0,d3,g4,strict,nhwc,bwd-weights,alpha=0,beta=0.1",
    "n2,c4,3x4x5,k4,f1x2x3,s2,transposed,op1x0x1,w=nhwc,bias,gelu",
    "n2,c2,4,k2,f1,x=0:-4:1,y=64:8:2,r=nhwc,residual=-2,clamp=-1:1e+30",
    "Mock/paper/1\tn1,c4,32x8,k4,f1,fp32,nchw\traw\t-1\t*\tbeta\t1\t1\t0\t15\t20\t900\tmeasure\t7",
    "Mock/paper/1\tn1,c4,30x9,k4,f1,fp32,nchw\traw\t-1\t*\tgamma\t1\t2\t0\t1\t2\t9\texhaustive\t7"};

static const char *const pieces[] = {"",     "0",     "1",     "9",          "-",
                                     "x",    ",",     ":",     "\t",         "\n",
                                     "\xff", "00",    "99",    "2147483647", "9223372036854775807",
                                     "nan",  ",same", ",nhwc", ",bwd-data",  ",transposed"};

static void mutate(char text[CAPACITY], clf_random *random) {
    char old[CAPACITY];
    memcpy(old, text, sizeof old);
    int64_t length = (int64_t)strlen(old);
    int64_t at = clf_random_between(random, 0, length);
    int64_t resume = clf_min(at + clf_random_between(random, 0, 2), length);
    const char *piece = pieces[clf_random_between(random, 0, CLF_COUNT(pieces) - 1)];
    snprintf(text, CAPACITY, "%.*s%s%.200s", (int)clf_min(at, 200), old, piece, old + resume);
}

int main(void) {
    clf_random random = {4};
    for (size_t i = 0; i < CASES; i++) {
        char text[CAPACITY] = "";
        snprintf(text, sizeof text, "%s", seeds[i % CLF_COUNT(seeds)]);
        for (int64_t left = clf_random_between(&random, 1, 3); left > 0; left--)
            mutate(text, &random);
        LLVMFuzzerTestOneInput((const uint8_t *)text, strlen(text));
    }
    printf("%ld valid problems, %ld valid records\n", valid_problems, valid_records);
    return valid_problems < CASES / 100 || valid_records < CASES / 100;
}
