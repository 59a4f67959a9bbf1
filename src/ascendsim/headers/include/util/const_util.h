// Reads the values of constant inputs.
#pragma once
#include "util/shape_util.h"

namespace Ops::Base {
using namespace ge;  // host code that opens Ops::Base relies on this
}
