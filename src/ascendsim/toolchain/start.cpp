// The entry point of a linked program. It executes the simulator, which loads the program as a shared library.
// The macro PYTHON is the interpreter's path.
// No dynamic loader has run yet, so the entry code must not call a library or need a relocation.
extern "C" int main(int, char**, char**);

// The simulator calls this function, which is exported even if main is hidden.
extern "C" int ascendsim_main(int argc, char** argv, char** environment) { return main(argc, argv, environment); }

// The debugger sets a breakpoint here.
extern "C" __attribute__((noinline)) void ascendsim_pause() { asm volatile(""); }

#if defined(__x86_64__)
enum { SYSCALL_WRITE = 1, SYSCALL_EXECVE = 59, SYSCALL_EXIT = 60 };
#define ENTRY_CODE "mov %rsp, %rdi; call ascendsim_launch"
static void invoke_syscall(long number, long arg0, long arg1, long arg2)
{
    asm volatile("syscall" : "+a"(number) : "D"(arg0), "S"(arg1), "d"(arg2) : "rcx", "r11", "memory");
}
#elif defined(__aarch64__)
enum { SYSCALL_WRITE = 64, SYSCALL_EXECVE = 221, SYSCALL_EXIT = 93 };
#define ENTRY_CODE "mov x0, sp; bl ascendsim_launch"
static void invoke_syscall(long number, long arg0, long arg1, long arg2)
{
    register long x8 asm("x8") = number;
    register long x0 asm("x0") = arg0;
    register long x1 asm("x1") = arg1;
    register long x2 asm("x2") = arg2;
    asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
}
#else
#error "ascendsim links programs only on x86-64 and aarch64; use ascendsim run"
#endif

asm(".pushsection .text; .balign 4; .globl ascendsim_start; ascendsim_start: " ENTRY_CODE "; .popsection");

// Executes `PYTHON -P -m ascendsim.cli.started PROGRAM ARGS...`.
// The initial `stack` holds argc, argv, the environment, and the auxiliary vector of (key, value) pairs.
extern "C" __attribute__((visibility("hidden"), used)) void ascendsim_launch(long* stack)
{
    constexpr long executable_path_key = 31;  // AT_EXECFN
    constexpr long stderr_descriptor = 2;
    constexpr long failure_status = 2;

    const long argc = stack[0];
    long* const argv = stack + 1;
    long* const environment = argv + argc + 1;
    long* auxiliary_entry = environment;
    while (*auxiliary_entry++) {}
    while (auxiliary_entry[0] != executable_path_key) auxiliary_entry += 2;

    long command[argc + 6];
    command[0] = long(PYTHON);
    command[1] = long("-P");
    command[2] = long("-m");
    command[3] = long("ascendsim.cli.started");
    command[4] = auxiliary_entry[1];
    for (long index = 1; index <= argc; ++index) command[4 + index] = argv[index];  // includes the final null
    invoke_syscall(SYSCALL_EXECVE, command[0], long(command), long(environment));

    static const char message[] = "error: cannot start " PYTHON ", which this program was built for; rebuild it\n";
    invoke_syscall(SYSCALL_WRITE, stderr_descriptor, long(message), sizeof(message) - 1);
    invoke_syscall(SYSCALL_EXIT, failure_status, 0, 0);
}
