// The C library's assert, replaced by that of Ascend C, which also takes a message, once a kernel header is included.
#include_next <assert.h>
#if defined(ASCENDSIM_ASSERT) && !defined(NDEBUG)
#undef assert
#define assert(...) ASCENDSIM_ASSERT(__VA_ARGS__)
#endif
