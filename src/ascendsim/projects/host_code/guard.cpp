// Calls a project's host function, so that a crash or an exception in it does not end the process.
#include <execinfo.h>
#include <setjmp.h>
#include <signal.h>

#include <cstdarg>
#include <cstdio>
#include <stdexcept>

#include "ascendsim/host_calls.h"

static thread_local sigjmp_buf* recovery_point;
static const int fatal_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP};
static struct sigaction previous_actions[NSIG];
static constexpr int MAX_STACK_DEPTH = 32;
static void* stack[MAX_STACK_DEPTH];
static int depth;

static void handle_signal(int signal_number)
{
    if (!recovery_point) {  // another thread's fault, which recurs under the previous handler
        sigaction(signal_number, &previous_actions[signal_number], nullptr);
        return;
    }
    depth = backtrace(stack, MAX_STACK_DEPTH);
    siglongjmp(*recovery_point, signal_number);
}

extern "C" __attribute__((visibility("default"))) int64_t ascendsim_call(int64_t (*function)(void*))
{
    static int64_t context;
    sigjmp_buf jump_buffer;
    struct sigaction action = {};
    action.sa_handler = handle_signal;
    backtrace(stack, 1);  // its first call loads a library, which a handler must not do
    for (int signal_number : fatal_signals) sigaction(signal_number, &action, &previous_actions[signal_number]);
    volatile int64_t result = 0;
    if (int signal_number = sigsetjmp(jump_buffer, 1)) {
        ascendsim::call_host("crashed", signal_number, stack, depth);
    } else {
        recovery_point = &jump_buffer;
        try {
            result = function(&context);
        } catch (const std::exception& error) {
            ascendsim::call_host("threw", error.what());
        } catch (...) {
            ascendsim::call_host("threw", "an exception");
        }
    }
    recovery_point = nullptr;
    for (int signal_number : fatal_signals) sigaction(signal_number, &previous_actions[signal_number], nullptr);
    return result;
}

// The traps that replace functions for other chips call this.
extern "C" void ascendsim_reject_other_chip(const char* message)
{
    ascendsim::call_host("reject_other_chip", message);
    throw std::logic_error(message);
}

// Some repositories log with printf. The linker sends those calls jump_buffer.
extern "C" int __wrap_printf(const char* format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ascendsim::call_host("printed", text);
    return length;
}
