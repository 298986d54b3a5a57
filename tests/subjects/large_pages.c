// Preloaded, this holds a process to the rules of a kernel whose pages have PAGE bytes: mappings start on a page,
// lengths are rounded up to one, and an address or an offset within a page ends the process.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static size_t round_up(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

static size_t checked(const char *call, size_t place) {
    if (place % PAGE == 0) return place;
    fprintf(stderr, "%s was given %#zx, which starts no page\n", call, place);
    abort();
}

long sysconf(int name) {
    long (*real)(int) = dlsym(RTLD_NEXT, "sysconf");
    return name == _SC_PAGESIZE ? PAGE : name == _SC_PHYS_PAGES ? real(name) / (PAGE / real(_SC_PAGESIZE)) : real(name);
}

void *mmap(void *wanted, size_t bytes, int protection, int flags, int file, off_t offset) {
    size_t start = (size_t) wanted;
    bytes = round_up(bytes);
    if (!(flags & (MAP_FIXED | MAP_FIXED_NOREPLACE))) {
        long room = syscall(SYS_mmap, wanted, bytes + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (room == -1) return MAP_FAILED;
        start = round_up(room);
        flags |= MAP_FIXED;
    }
    return (void *) syscall(SYS_mmap, checked("mmap", start), bytes, protection, flags, file, checked("mmap", offset));
}

void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));

int munmap(void *start, size_t bytes) {
    return syscall(SYS_munmap, checked("munmap", (size_t) start), round_up(bytes));
}

int mprotect(void *start, size_t bytes, int protection) {
    return syscall(SYS_mprotect, checked("mprotect", (size_t) start), round_up(bytes), protection);
}

int madvise(void *start, size_t bytes, int advice) {
    return syscall(SYS_madvise, checked("madvise", (size_t) start), round_up(bytes), advice);
}
