"""The tiling structs that host code fills and kernels pass to the high-level API, with the layouts of Ascend C."""

import ctypes
import functools

C_TYPES = {
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "int": ctypes.c_int32,
    "size_t": ctypes.c_uint64,
    **{f"{sign}int{bits}_t": getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
}

# The simulator's ConfusionTransposeTiling holds the shape, and then this value. CANN does not document its members.
TRANSPOSE_TILING_MAGIC = 0xA5CE

_SOFTMAX = """srcM srcK srcSize outMaxM outMaxK outMaxSize splitM splitK splitSize reduceM reduceK reduceSize rangeM
    tailM tailSplitSize tailReduceSize"""
_BSH = "bLength sLength hLength originalHLength"
_STATISTICS = "inputXSize meanVarSize numberOfTmpBuf"
_MEAN = "meanTmpTensorPos meanTmpTensorSize"
_VARIANCE = "varianceTmpTensorPos varianceTmpTensorSize"
_BUFFERS = "tmpBufSize oneTmpSize firstTmpStartPos secondTmpStartPos thirdTmpStartPos loopRound"
_LOOP_MEMBERS = f"{_BUFFERS} inputRoundSize inputTailSize inputTailPos meanVarRoundSize meanVarTailSize meanVarTailPos"
_NORM = f"{_STATISTICS} {_MEAN} {_VARIANCE} {_LOOP_MEMBERS} bshCurLength bsCurLength"
_WIDTHS = "tmpBuffer1BlockNum tmpBuffer1RowNum tmpBuffer2Offset widthTiling widthFractal widthFractalTail"

# The members of each struct. They are uint32_t, until a token that ends in a colon sets the type of those after it.
STRUCTS = {
    "SoftMaxTiling": _SOFTMAX,
    "LogSoftMaxTiling": _SOFTMAX,
    "LayerNormTiling": f"{_BSH} {_NORM} float: lastDimValueBack",
    "DeepNormTiling": f"{_BSH} {_NORM} float: lastDimValueBack",
    "LayerNormSeparateTiling": f"""aLength rLength halfAddRepeatTimes rHeadLength float: k2Rec k2RRec uint32_t:
        {_STATISTICS} {_VARIANCE} {_LOOP_MEMBERS} arCurLength aCurLength float: rValueBack""",
    "LayerNormGradTiling": f"""stackBufferSize {_BSH} oneCalSize nohCalSize loopNum tailSize nohTailSize
        tmpTensorBSHPos tmpTensorBSHSize pdVarTensorPos pdVarTensorSize pdMeanTensorPos pdMeanTensorSize x1TensorPos
        x1TensorSize x2TensorPos x2TensorSize x3TensorPos x3TensorSize tmpTensorPos tmpTensorSize tmpTensor1Pos
        tmpTensor1Size tmpTensor2Pos tmpTensor2Size lastDimValueBack lastDimValueBackMulTwo""",
    "LayerNormGradBetaTiling": f"""stackBufferSize {_BSH} bshLength bsLength oneCalSize numberOfTmpBuf loopRound
        inputTailSize inputTailPos bsTailSize bshCurLength bsCurLength gammaTempTensorPos betaTempTensorPos
        inputDyTmpTensorPos resForGammaTmpTensorPos reserved""",
    "GroupNormTiling": f"""n c hw g d hwAlignSize dhwAlignSize {_STATISTICS} {_MEAN} {_VARIANCE} {_LOOP_MEMBERS}
        bshCurLength bsCurLength float: factor bool: smallShape""",
    "BatchNormTiling": f"""originalBLength meanVarSize meanTmpTensorPos varianceTmpTensorPos {_BUFFERS} inputTailSize
        inputTailPos meanVarTailSize meanVarTailPos bshCurLength shCurLength float: firstDimValueBack uint32_t:
        castHalfRepStride shCurLengthBlockNum castHalfOutRepStride""",
    "RmsNormTiling": f"""{_BSH} float: reciprocalOfHLength uint32_t: mainBshLength mainBsLength mainBsLengthAlign
        loopRound inputTailPos tailBshLength tailBsLength""",
    "UnPadTiling": f"srcHeight srcWidth {_WIDTHS}",
    "PadTiling": f"""srcHeight srcWidth srcOriWidth widthWithoutLastBlock blocksPerRow heightTiling heightFractal
        heightFractalTail mainLoopOffset tailBlockOffset {_WIDTHS} widthFractalTailAlingned brcbTiling brcbFractal
        brcbFractalTail maxRepeatTimes brcbTilingRepeatTimes brcbTilingRepeatTimesTail brcbFractalTailRepeatTimes
        brcbFractalTailRepeatTimesTail reserved""",
    "TopkTiling": """int32_t: tmpLocalSize allDataSize innerDataSize uint32_t: sortRepeat int32_t: mrgSortRepeat
        kAlignFourBytes kAlignTwoBytes maskOffset maskVreducev2FourBytes maskVreducev2TwoBytes mrgSortSrc1offset
        mrgSortSrc2offset mrgSortSrc3offset mrgSortTwoQueueSrc1Offset mrgFourQueueTailPara1 mrgFourQueueTailPara2
        srcIndexOffset uint32_t: copyUbToUbBlockCount int32_t: topkMrgSrc1MaskSizeOffset topkNSmallSrcIndexOffset
        uint32_t: vreduceValMask0 vreduceValMask1 vreduceIdxMask0 vreduceIdxMask1 uint16_t: """
    + " ".join(f"vreducehalfValMask{index}" for index in range(8)),
    "TCubeTiling": """int32_t: usedCoreNum M N Ka Kb singleCoreM singleCoreN singleCoreK baseM baseN baseK depthA1
        depthB1 stepM stepN isBias transLength iterateOrder shareMode shareL1Size shareL0CSize shareUbSize batchM batchN
        singleBatchM singleBatchN stepKa stepKb depthAL1CacheUB depthBL1CacheUB dbL0A dbL0B dbL0C ALayoutInfoB
        ALayoutInfoS ALayoutInfoN ALayoutInfoG ALayoutInfoD BLayoutInfoB BLayoutInfoS BLayoutInfoN BLayoutInfoG
        BLayoutInfoD CLayoutInfoB CLayoutInfoS1 CLayoutInfoN CLayoutInfoG CLayoutInfoS2 BatchNum mxTypePara""",
    "ConfusionTransposeTiling": " ".join(f"param{index}" for index in range(18)),
}


def get_member_types(name: str) -> dict[str, str]:
    """Return the C++ type of each member of the struct `name`, in declaration order."""
    member_types = {}
    cxx_type = "uint32_t"
    for token in STRUCTS[name].split():
        if token.endswith(":"):
            cxx_type = token[:-1]
        else:
            member_types[token] = cxx_type
    return member_types


@functools.cache
def get_ctypes_struct(name: str) -> type[ctypes.Structure]:
    """Return the ctypes class with the layout of the struct `name`."""
    fields = [(member, C_TYPES[cxx_type]) for member, cxx_type in get_member_types(name).items()]
    return type(name, (ctypes.Structure,), {"_fields_": fields})
