// Linked with a project's unit tests. It forwards GoogleTest's events and the tests' shell commands to event_listener.py.
#include <gtest/gtest.h>

#include "ascendsim/launch.h"

namespace {

template <class... Arguments>
int64_t call_listener(const char* function_name, Arguments... arguments)
{
    return ascendsim::call_host_from(function_name, nullptr, int64_t(arguments)...);
}

std::string get_full_name(const testing::TestInfo& test)
{
    return std::string(test.test_suite_name()) + "." + test.name();
}

class Listener : public testing::EmptyTestEventListener {
    void OnTestProgramStart(const testing::UnitTest& program) override
    {
        for (int suite_index = 0; suite_index < program.total_test_suite_count(); ++suite_index) {
            const testing::TestSuite& suite = *program.GetTestSuite(suite_index);
            for (int test_index = 0; test_index < suite.total_test_count(); ++test_index) {
                const testing::TestInfo& test = *suite.GetTestInfo(test_index);
                if (test.should_run()) call_listener("UnitTestOnListed", get_full_name(test).c_str());
            }
        }
        call_listener("UnitTestSetAssertionCounter", &ascendsim::assertion_count);
    }

    void OnTestStart(const testing::TestInfo& test) override
    {
        call_listener("UnitTestOnStart", get_full_name(test).c_str());
    }

    void OnTestPartResult(const testing::TestPartResult& result) override
    {
        if (result.passed()) return;
        call_listener("UnitTestOnFailure", result.skipped(), result.file_name(), result.line_number(), result.summary());
    }

    void OnTestEnd(const testing::TestInfo&) override { call_listener("UnitTestOnEnd"); }
};

// A static initializer installs the listener, because the tests may define their own main.
const bool is_listener_installed = [] {
    testing::TestEventListeners& listeners = testing::UnitTest::GetInstance()->listeners();
    delete listeners.Release(listeners.default_result_printer());
    listeners.Append(new Listener);
    return true;
}();

}  // namespace

// Replaces the C library's function. A null command asks whether a shell is available.
extern "C" int system(const char* command) { return command ? call_listener("UnitTestRunCommand", command) : 1; }

__attribute__((weak)) int main(int argc, char** argv)
{
    testing::InitGoogleTest(&argc, argv);
    return RUN_ALL_TESTS();
}
