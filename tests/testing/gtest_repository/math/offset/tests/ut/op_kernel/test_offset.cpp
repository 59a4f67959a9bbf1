// As in public projects, the result of system() is ignored.
#include "faker.h"
#include "gtest/gtest.h"
#include "tikicpulib.h"

extern "C" __global__ __aicore__ void offset(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling);

struct Offset : testing::Test {
    float* x = (float*)AscendC::GmAlloc(256);
    float* y = (float*)AscendC::GmAlloc(256);
    OffsetData* tiling = new (AscendC::GmAlloc(sizeof(OffsetData))) OffsetData{64, 2};

    static void SetUpTestSuite()
    {
        system("cp -rf ../../../../math/offset/tests/ut/op_kernel/offset_data ./ && cd offset_data && python3 gen_data.py");
    }
    void Launch(int key)
    {
        fread(x, 4, 64, fopen("offset_data/input.bin", "rb"));
        ICPU_SET_TILING_KEY(key);
        ICPU_RUN_KF(offset, 1, (GM_ADDR)x, (GM_ADDR)y, nullptr, (GM_ADDR)tiling);
    }
    void Compare(const std::string& command)
    {
        FILE* file = fopen("offset_data/output.bin", "wb");
        fwrite(y, 4, 64, file);
        fclose(file);
        system(("cd offset_data && python3 " + command).c_str());
    }
};

TEST_F(Offset, CorrectOutput) { Launch(1); Compare("compare_data.py print"); }
TEST_F(Offset, ComparisonExitsWithError) { Launch(3); Compare("compare_data.py status"); }
TEST_F(Offset, ComparisonPrintsFailure) { Launch(3); Compare("compare_data.py print"); }
TEST_F(Offset, ComparesTheWrongFile) { Launch(3); Compare("compare_data.py itself"); }
TEST_F(Offset, ComparisonIsMissing) { Launch(1); Compare("missing_comparison.py"); }
TEST_F(Offset, IgnoresOutput) { Launch(3); }
TEST_F(Offset, Races) { Launch(2); }
TEST_F(Offset, Crashes) { Launch(1); *(volatile int*)nullptr = 0; }
TEST_F(Offset, Skips) { GTEST_SKIP() << "skipped on purpose"; }

TEST_F(Offset, AssertionFails)
{
    Launch(3);
    EXPECT_EQ(y[5], x[5] + 2);
}

TEST_F(Offset, UsesHostTiling)
{
    const std::vector<char> data = ComputeTilingData("Offset", 32, 0.5f);
    memcpy(tiling, data.data(), data.size());
    Launch(1);
    EXPECT_EQ(y[31], x[31] + 0.5f);
    EXPECT_EQ(y[32], 0);
}

TEST_F(Offset, KernelAsserts) { Launch(4); }
