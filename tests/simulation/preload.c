// Preloaded into each run of the simulation. It replaces two things that Rust's standard library takes from the C
// library and that no safe Rust can replace: entropy, which seeds hash tables, `select!` and UUIDs, and the time of day.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/types.h>
#include <time.h>

static uint64_t seed;
// Milliseconds since 1970, in a file that the simulation writes.
static const volatile uint64_t *time_of_day;
static int (*real_clock_gettime)(clockid_t, struct timespec *);

__attribute__((constructor)) static void start(void) {
    seed = strtoull(getenv("SIMULATION_SEED"), NULL, 10);
    real_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
    time_of_day = mmap(NULL, sizeof *time_of_day, PROT_READ, MAP_SHARED, open("clock", O_RDONLY), 0);
    if (time_of_day == MAP_FAILED) abort();
}

// SplitMix64. Each thread has its own sequence, so the test harness's threads cannot disturb the simulation's.
ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
    static _Thread_local uint64_t draws;
    (void)flags;
    for (size_t at = 0; at < length; at++) {
        uint64_t mixed = (seed << 32) + ++draws * 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        ((unsigned char *)buffer)[at] = mixed >> 56;
    }
    return length;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    if (clock != CLOCK_REALTIME) return real_clock_gettime(clock, time);
    *time = (struct timespec){.tv_sec = *time_of_day / 1000, .tv_nsec = *time_of_day % 1000 * 1000000};
    return 0;
}
