#include "common.h"

KERNEL misdeclared(GM_ADDR x, GM_ADDR y) {}
