// Packs a call into the instruction record of its core, and passes the record to the engine.
#pragma once
#include "ascendsim/configs.h"

namespace ascendsim {

template <class T> struct Identity { using type = T; };
template <class T> using NonDeduced = typename Identity<T>::type;  // excludes a parameter from template argument deduction

template <class T>
constexpr int64_t bit_width = std::is_same_v<std::remove_cv_t<T>, int4b_t> ? 4 : 8 * sizeof(T);

struct Tensor {
    int64_t address, low, high, dtype, position;
};

// A mask of two words. It is a class so that overload resolution prefers an integer mask.
struct MaskWords {
    const uint64_t* words;
    MaskWords(const uint64_t* words) : words(words) {}
};

template <class T>
ASCENDSIM_INLINE int64_t to_bits(const T& value)
{
    int64_t word = 0;
    __builtin_memcpy(&word, &value, sizeof(T) < 8 ? sizeof(T) : 8);
    return word;
}

template <class T>
ASCENDSIM_INLINE T from_bits(int64_t word)
{
    static_assert(sizeof(T) <= 8, "ascendsim: scalar access to elements wider than 8 bytes is not modeled");
    std::remove_cv_t<T> value;
    __builtin_memcpy(&value, &word, sizeof(T));
    return value;
}

ASCENDSIM_INLINE void store_field(int64_t* word, int64_t value) { *word = value; }
ASCENDSIM_INLINE void store_field(int64_t* words, const Tensor& tensor)
{
    words[0] = tensor.address;
    words[1] = tensor.low;
    words[2] = tensor.high;
    words[3] = tensor.dtype;
    words[4] = tensor.position;
}
ASCENDSIM_INLINE Tensor load_tensor(const int64_t* words) { return {words[0], words[1], words[2], words[3], words[4]}; }

template <class V> using Passed = std::conditional_t<std::is_same_v<V, Tensor>, const Tensor&, int64_t>;

// Issues an instruction whose arguments belong at the word indexes `Words` of the record.
template <int... Words>
struct RecordWriter {
    template <class... Values>
    ASCENDSIM_CALL static int64_t* issue(const void* caller, int64_t op, Passed<Values>... values)
    {
        BlockState*& slot = current_block;
        BlockState* const state = slot;
        if (!state) call_host_from("outside_kernel", caller, op, pack_site(ASCENDSIM_CALLER, caller));
        int64_t* const record = state->record;
        record[0] = op;
        record[1] = pack_site(ASCENDSIM_CALLER, caller);
        (store_field(record + Words, values), ...);
        const int64_t stopped = state->execute(record);
        slot = state;  // other cores may have run on this thread meanwhile
        if (stopped) exit_block();
        return record;
    }
};

}  // namespace ascendsim
