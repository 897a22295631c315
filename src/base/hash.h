/* A quick 64-bit hash against accidents, not against attacks. The database's checksums use it, so
 * it is part of that format. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline uint64_t clf_hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 32);
}

static inline uint64_t clf_hash(uint64_t hash, const void *data, size_t bytes) {
    const unsigned char *next = data;
    hash = clf_hash_word(hash, bytes);
    for (; bytes >= 8; bytes -= 8, next += 8) {
        uint64_t word;
        memcpy(&word, next, sizeof word);
        hash = clf_hash_word(hash, word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < bytes; i++)
        tail |= (uint64_t)next[i] << 8 * i;
    return clf_hash_word(hash, tail);
}

static inline uint64_t clf_hash_text(uint64_t hash, const char *text) {
    return clf_hash(hash, text, strlen(text));
}
