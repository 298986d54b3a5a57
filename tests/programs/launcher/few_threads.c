// Preloaded, it makes pthread_create fail as it does at a limit on threads.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { LIMIT = 40 };
static atomic_int living;

typedef struct { void *(*body)(void *), *argument; } Start;

static void *run(void *start) {
    Start copy = *(Start *) start;
    free(start);
    void *result = copy.body(copy.argument);
    living--;
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *), void *argument) {
    if (living++ >= LIMIT) {
        living--;
        return EAGAIN;
    }
    Start *start = malloc(sizeof *start);
    *start = (Start) {body, argument};
    return ((__typeof__(pthread_create) *) dlsym(RTLD_NEXT, "pthread_create"))(thread, attributes, run, start);
}
