// Many small operators in one source, in the layout that msopgen generates.
#include "log/log.h"
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "util/shape_util.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Weights)
TILING_DATA_FIELD_DEF(uint8_t, count);
TILING_DATA_FIELD_DEF_ARR(float, 3, values);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(WeightsOp, Weights)

BEGIN_TILING_DATA_DEF(BlendData)
TILING_DATA_FIELD_DEF(uint16_t, size);
TILING_DATA_FIELD_DEF_STRUCT(Weights, weights);
TILING_DATA_FIELD_DEF(int64_t, shift);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Blend, BlendData)
}

namespace ops {
constexpr auto F32 = ge::DT_FLOAT;

template <class Values>
static ge::graphStatus SaveTilingData(gert::TilingContext* context, const Values& values)
{
    context->SetBlockDim(1);
    return context->GetRawTilingData()->Append(values);
}
static int64_t GetElementCount(gert::TilingContext* context) { return context->GetInputShape(0)->GetStorageShape().GetShapeSize(); }
static ge::graphStatus SaveElementCount(gert::TilingContext* context) { return SaveTilingData(context, GetElementCount(context)); }

struct Unary : OpDef {
    explicit Unary(const char* name, const char* soc = "ascend910b") : OpDef(name)
    {
        Input("x").DataType({F32});
        Output("y").Follow("x");
        AICore().SetTiling(SaveElementCount).AddConfig(soc);
    }
};

// y = (weights[0] * xs[0] + weights[1] * xs[1] + ... + bias) + shift, negated if the sign is "minus"
struct Blend : OpDef {
    explicit Blend(const char* name) : OpDef(name)
    {
        Input("bias").ParamType(OPTIONAL).DataType({F32, F32, ge::DT_INT32});
        Input("xs").ParamType(DYNAMIC).DataType({F32, F32, ge::DT_INT32});
        Output("y").DataType({F32, ge::DT_INT32, ge::DT_INT32});
        Attr("weights").ListFloat();
        Attr("shifts").AttrType(OPTIONAL).ListListInt({{1, 2}, {3}});
        Attr("sign").AttrType(OPTIONAL).String("plus");
        Attr("whole").AttrType(OPTIONAL).Bool(false);
        SetInferShape([](gert::InferShapeContext* context) {
            *context->GetOutputShape(0) = *context->GetDynamicInputShape(1, 0);
            return ge::GRAPH_SUCCESS;
        });
        SetInferDataType([](gert::InferDataTypeContext* context) {
            return context->SetOutputDataType(0, *context->GetAttrs()->GetBool(3) ? ge::DT_INT32 : F32);
        });
        AICore().SetTiling(Tiling).AddConfig("ascend910b").AddConfig("ascend910_93");
    }

    static ge::graphStatus Tiling(gert::TilingContext* context)
    {
        const gert::RuntimeAttrs* attributes = context->GetAttrs();
        const std::string sign = attributes->GetStr(2);
        optiling::BlendData data;
        if (sign == "minus") data.SetDataPtr(context->GetRawTilingData()->GetData());
        data.set_size(context->GetDynamicInputShape(1, 0)->GetStorageShape().GetShapeSize());
        data.weights.set_count(context->GetIrInputInstanceInfo(1)->GetInstanceNum());
        for (int i = 0; i < data.weights.get_count(); ++i) data.weights.get_values()[i] = attributes->GetListFloat(0)->GetData()[i];
        for (size_t i = 0; i < attributes->GetListListInt(1)->GetSize(); ++i) {
            const gert::ContinuousVector* row = attributes->GetListListInt(1)->Get(i);
            for (size_t j = 0; j < row->GetSize(); ++j) data.set_shift(data.get_shift() + ((const int64_t*)row->GetData())[j]);
        }
        context->SetTilingKey(sign == "plus" ? 10 : sign == "minus" ? 11 : 12);
        context->SetBlockDim(1);
        if (sign != "minus") data.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
        context->GetRawTilingData()->SetDataSize(data.GetDataSize());
        return ge::GRAPH_SUCCESS;
    }
};

// The top left corner of a matrix, which the kernel reads through its strides.
struct Corner : OpDef {
    explicit Corner(const char* name) : OpDef(name)
    {
        Input("x").DataType({F32}).IgnoreContiguous();
        Input("shape").DataType({ge::DT_INT64}).ValueDepend(REQUIRED);
        Output("y").DataType({F32});
        SetInferShape([](gert::InferShapeContext* context) {
            return Ops::Base::GetConstIntToShape(context, 1, *context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
        });
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) {
            const int64_t* shape = context->GetInputTensor(1)->GetData<int64_t>();
            const gert::Stride& strides = *context->GetInputStride(0);
            return SaveTilingData(context, std::array{shape[0], shape[1], strides[0], strides[1]});
        });
    }
};

// Adds `step` to `total` in place, and outputs its previous value.
struct Accumulate : OpDef {
    explicit Accumulate(const char* name) : OpDef(name)
    {
        Input("total").DataType({F32}).AutoContiguous();
        Input("step").DataType({F32});
        Output("total").DataType({F32});
        Output("before").Follow("total");
        AICore().SetTiling(SaveElementCount).AddConfig("ascend910b");
    }
};

// `raw` gets the bytes of x in the order that the kernel sees them, and y a copy.
struct Fractals : OpDef {
    explicit Fractals(const char* name) : OpDef(name)
    {
        Input("x").DataType({F32}).Format({ge::FORMAT_FRACTAL_NZ});
        Output("y").Follow("x");
        Output("raw").DataType({F32});
        AICore().SetTiling(SaveElementCount).AddConfig("ascend910b");
    }
};

// The positive elements. They pass through the workspace.
struct Positives : OpDef {
    explicit Positives(const char* name) : OpDef(name)
    {
        Input("x").DataType({F32});
        Output("y").Follow("x").OutputShapeDependOnCompute();
        Attr("user_workspace_bytes").AttrType(OPTIONAL).Int(1024);
        AICore().AddConfig("ascend910b").SetTiling([](gert::TilingContext* context) {
            const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
            context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize() + *context->GetAttrs()->GetInt(0);
            return SaveElementCount(context);
        });
    }
};

struct NegateEach : OpDef {
    explicit NegateEach(const char* name) : OpDef(name)
    {
        Input("xs").ParamType(DYNAMIC).DataType({F32});
        Output("ys").ParamType(DYNAMIC).Follow("xs");
        AICore().SetTiling(SaveElementCount).AddConfig("ascend910b");
    }
};

struct Faulty : Unary {
    explicit Faulty(const char* name) : Unary(name)
    {
        Attr("fault").Int();
        AICore().SetTiling([](gert::TilingContext* context) -> ge::graphStatus {
            const int64_t fault = *context->GetAttrs()->GetInt(0);
            if (fault == 0) return GetElementCount(context) / fault;
            if (fault == 1) return context->GetInputShape(5)->GetStorageShape().GetDimNum();
            if (fault == 2) throw std::runtime_error("no tiling");
            if (fault == 3) return printf("printed a reason\n"), ge::GRAPH_FAILED;
            return fault == 4 ? ge::GRAPH_FAILED : ge::GRAPH_SUCCESS;
        });
    }
};

struct OnCpu : OpDef { explicit OnCpu(const char* name) : OpDef(name) { AICPU().Engine("DNN_VM_AICPU"); } };
struct AllReduce : Unary { explicit AllReduce(const char* name) : Unary(name) { MC2().HcclGroup("group"); } };
struct OtherChip : Unary { explicit OtherChip(const char* name) : Unary(name, "ascend950") {} };
#define UNARY(op) struct op : Unary { using Unary::Unary; }; OP_ADD(op);
UNARY(Synced) UNARY(Unsynced) UNARY(MissingHeader) UNARY(HcclHeader) UNARY(Misdeclared) UNARY(MissingKernel)
OP_ADD(Blend); OP_ADD(Corner); OP_ADD(Accumulate); OP_ADD(Fractals); OP_ADD(Positives); OP_ADD(NegateEach);
OP_ADD(Faulty); OP_ADD(OnCpu); OP_ADD(AllReduce); OP_ADD(OtherChip);
}
