// Kernels that include no Matmul header often define a CubeFormat of their own.
#pragma once
#include "kernel_operator.h"

using AscendC::CubeFormat;
