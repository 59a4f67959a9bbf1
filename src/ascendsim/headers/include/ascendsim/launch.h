// The qualifiers of Ascend C, and the interface between a program and the simulator. Host and kernel code include it.
#pragma once
#if __cplusplus < 201703L
#error "ascendsim's headers need C++17 or later"
#endif
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <new>
#include <type_traits>
#include <typeinfo>

// The source rewriter finds these markers after preprocessing, and removes them.
#ifdef ASCENDSIM_REWRITES
#define __global__ __ascendsim_global__
#define __vector__ __ascendsim_kind__(0, 1)
#define __cube__ __ascendsim_kind__(1, 0)
#define __mix__(cubes, vectors) __ascendsim_kind__(cubes, vectors)
#define __kfc_workspace__ __ascendsim_workspace__
#define KERNEL_TASK_TYPE_DEFAULT(type) __ascendsim_kind__(type)
#else
#define __global__
#define __vector__
#define __cube__
#define __mix__(cubes, vectors)
#define __kfc_workspace__
#define KERNEL_TASK_TYPE_DEFAULT(type)
#endif
#define __aicore__
#define __host_aicore__
#define __host__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __schedmode__(mode)
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __forceinline__ inline
#define __BLOCK_LOCAL__ __attribute__((section("ascendsim_block_local")))
#define GM_ADDR uint8_t*

// Wrappers are inlined into the user's code, so that a return address is a user's line.
#if defined(__clang__) && !defined(__OPTIMIZE__)
#define ASCENDSIM_INLINE __attribute__((always_inline, nodebug)) inline  // so that a debugger can stop at the call
#else
#define ASCENDSIM_INLINE __attribute__((always_inline)) inline
#endif
#ifdef __clang__
#define ASCENDSIM_CALL __attribute__((noinline, nomerge))
#else
#define ASCENDSIM_CALL __attribute__((noinline, noclone))
#endif
#define ASCENDSIM_CALLER __builtin_return_address(0)

extern "C" char __start_ascendsim_block_local[] __attribute__((weak, visibility("hidden")));
extern "C" char __stop_ascendsim_block_local[] __attribute__((weak, visibility("hidden")));

namespace ascendsim {

// Packs a call site: the low 32 bits of the return addresses of the call, and of the function that contains the call.
ASCENDSIM_INLINE int64_t pack_site(const void* call, const void* caller)
{
    return uint64_t(uint32_t(uintptr_t(call))) | uint64_t(uintptr_t(caller)) << 32;
}

inline uint64_t get_host_address()
{
    if (const char* address = getenv("ASCENDSIM_HOST")) return strtoull(address, nullptr, 10);
    fputs("error: code that was built for ascendsim is called in a process that ascendsim did not start; "
          "link the program with the ASC language, or use ascendsim.load from Python\n", stderr);
    exit(2);
}

// Calls the simulator's host function `name`. `caller` is the return address of the user's function, or null.
template <class... Words>
ASCENDSIM_CALL int64_t call_host_from(const char* name, const void* caller, Words... words)
{
    using HostFunction = int64_t (*)(const char*, int64_t, const int64_t*);
    static const HostFunction dispatch = HostFunction(get_host_address());
    const int64_t arguments[] = {words..., 0};
    return dispatch(name, pack_site(ASCENDSIM_CALLER, caller), arguments);
}

// The state of the block that this thread is running. `exit` is the buffer of __builtin_setjmp.
struct BlockState {
    int64_t* record;
    int64_t (*execute)(int64_t*);
    void* pipe;
    void* exit[5];
};
inline thread_local BlockState* current_block = nullptr;

// Abandons a block whose core has stopped. An exception could be caught by the kernel, or escape from a destructor.
ASCENDSIM_CALL __attribute__((noreturn, cold)) inline void exit_block()
{
    __builtin_longjmp(current_block->exit, 1);
}

// Calling a kernel only captures its arguments; a launch then runs the captured body on each core.
struct CapturedKernel {
    const char* name;
    const char* identity;  // equal in the builds for vector and cube cores
    const char* parameters;
    int64_t cubes, vectors;
    int64_t (*body)(int64_t*, CapturedKernel*);
    int64_t (*execute)(int64_t*);
    void* closure;
    char* block_local;
    char* block_local_end;
    int64_t pointers[128];
};
inline thread_local CapturedKernel captured;

template <class Body>
ASCENDSIM_CALL void run_copy(void* closure)
{
    Body body = *static_cast<Body*>(closure);
    body();
}

template <class Body>
int64_t run_block(int64_t* core, CapturedKernel* kernel)
{
    BlockState state{core, kernel->execute};
    current_block = &state;
    if (!__builtin_setjmp(state.exit)) run_copy<Body>(kernel->closure);
    current_block = nullptr;
    return 0;
}

template <class T>
int64_t pointer_or_zero(const T& argument)
{
    if constexpr (std::is_pointer_v<T>) return int64_t(argument);
    return 0;
}

// The cube library keeps a linked list of its kernels, in which a launch from the main library finds the cube body.
struct CubeKernelEntry {
    const char* identity;
    int64_t (*body)(int64_t*, CapturedKernel*);
    char* block_local;
    char* block_local_end;
    const CubeKernelEntry* next;
};
#ifdef __DAV_CUBE__
extern "C" { __attribute__((weak, visibility("default"))) const CubeKernelEntry* ascendsim_listed; }

template <class Tag, class Body>
struct CubeKernelRegistrar : CubeKernelEntry {
    CubeKernelRegistrar() : CubeKernelEntry{typeid(Tag).name(), run_block<Body>, __start_ascendsim_block_local, __stop_ascendsim_block_local, ascendsim_listed}
    {
        ascendsim_listed = this;
    }
};
template <class Tag, class Body> inline const CubeKernelRegistrar<Tag, Body> cube_kernel_registrar;
#endif

template <class Tag, int cubes, int vectors, class Body, class... Arguments>
void capture(const char* name, const char* parameters, Body body, const Arguments&... arguments)
{
#ifdef __DAV_CUBE__
    (void)&cube_kernel_registrar<Tag, Body>;
#endif
    if (current_block) return run_copy<Body>(&body);  // a kernel that calls another
    free(captured.closure);
    void* closure = new (aligned_alloc(64, (sizeof(Body) + 63) / 64 * 64)) Body(body);
    captured = {name, typeid(Tag).name(), parameters, cubes, vectors, run_block<Body>, nullptr, closure, __start_ascendsim_block_local,
                __stop_ascendsim_block_local, {pointer_or_zero(arguments)...}};
}

// What `kernel<<<blocks, l2, stream>>>(...)` becomes, after the call.
template <class L2 = int>
ASCENDSIM_INLINE void launch(int64_t blocks, L2 = {}, const void* stream = nullptr)
{
    call_host_from("launch", ASCENDSIM_CALLER, int64_t(&captured), blocks, int64_t(stream));
}

}  // namespace ascendsim
